"""Extract the shipped backbone's outputs on damaged copies of the held-out images."""

from humanprior.io.samples import read_sample
from humanprior.io.splits import first_split
from humanprior.pipeline.inputs import has_images
from humanprior.pipeline.params import Paths, given, leave_empty, run


def main() -> None:
    paths = Paths.active()
    if has_images(paths) and given("ship.damage"):
        # Stored scores need no torch.
        from humanprior.pipeline.extraction import write_damaged_outputs

        goals = (given(f"ship.{key}") for key in ("max_error", "review_share", "coverage"))
        sides = first_split(paths.splits).sides(has_promise=any(goals))
        write_damaged_outputs(paths, read_sample(paths.rows).id_hashes(), sides)
    else:
        leave_empty(paths.damaged)


if __name__ == "__main__":
    run(main)
