"""Extract the shipped backbone's outputs on damaged copies of the held-out images."""

from humanprior.pipeline.inputs import has_images
from humanprior.pipeline.params import Paths, given, leave_empty, run


def main() -> None:
    paths = Paths.active()
    if has_images(paths) and given("ship.damage"):
        # Stored scores need no torch.
        from humanprior.pipeline.extraction import write_damaged_outputs

        goals = (given(f"ship.{key}") for key in ("max_error", "review_share", "coverage"))
        write_damaged_outputs(paths, any(goals))
    else:
        leave_empty(paths.damaged)


if __name__ == "__main__":
    run(main)
