"""The names by which `cli/prior.py` writes a prior as a .npy file."""

from humanprior.io.npy import PRIOR_MATRIX, save_prior_matrix

MAYBE_PROBABILITIES, save = PRIOR_MATRIX, save_prior_matrix
