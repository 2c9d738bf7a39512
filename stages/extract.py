"""Extract one model's logits and features."""

from humanprior.pipeline.inputs import is_stored, pass_on
from humanprior.pipeline.params import Paths, run


def main(name: str) -> None:
    paths = Paths.active()
    if is_stored(paths, name):
        pass_on(paths, name, "outputs")
    else:
        from humanprior.pipeline.extraction import write_outputs  # Stored scores need no torch.

        write_outputs(paths, name)


if __name__ == "__main__":
    run(main)
