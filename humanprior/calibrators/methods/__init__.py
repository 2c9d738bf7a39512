from humanprior.io.pickles import moved_names

__getattr__ = moved_names(__name__)
