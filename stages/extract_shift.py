"""Extract one backbone's outputs on every corrupted set, loading it once."""

from humanprior.pipeline.params import Paths, run
from humanprior.pipeline.stored_scores import is_stored, pass_on


def main(name: str) -> None:
    paths = Paths.active()
    if is_stored(paths, name):
        pass_on(paths, name, "shifted")
    else:
        from humanprior.pipeline.shifted_outputs import (
            write_shifted_outputs,  # Stored scores need no torch.
        )

        write_shifted_outputs(paths, name)


if __name__ == "__main__":
    run(main)
