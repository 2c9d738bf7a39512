"""Extract one backbone's outputs on every corrupted set, loading it once."""

from humanprior.pipeline.inputs import is_stored, pass_on
from humanprior.pipeline.params import Paths, run


def main(name: str) -> None:
    paths = Paths.active()
    if is_stored(paths, name):
        pass_on(paths, name, "shifted")
    else:
        # Stored scores need no torch.
        from humanprior.pipeline.extraction import write_shifted_outputs

        write_shifted_outputs(paths, name)


if __name__ == "__main__":
    run(main)
