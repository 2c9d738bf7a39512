"""Draw each seed's calibration, conformal and scored rows, and save their indices."""

from humanprior.core.errors import InputError
from humanprior.data.names import class_indices
from humanprior.io.samples import read_sample
from humanprior.io.splits import save_splits
from humanprior.pipeline.params import Paths, param, run, some_params
from humanprior.pipeline.questions import for_each_question
from humanprior.study.splits import Sharing, Splitting, split_sample


@for_each_question()
def main(paths: Paths) -> None:
    sample = read_sample(paths.rows)
    # The first stage that knows the data checks what depends on it, before any model runs.
    if (target := param("study.target", str)) not in (*sample.targets, "people"):
        raise InputError(
            f"study.target is {target}, but this data set has none. Set it to {sample.targets[0]}, "
            "or to people."
        )
    for name, members in param("study.groups", dict[str, list[str]]).items():
        class_indices(members, sample.class_names, f"study.groups.{name}")
    sharing, splitting = some_params("study", Sharing), param("split", Splitting)
    splits = split_sample(sample, splitting, sharing.calibration_share, sharing.stratified)
    save_splits(paths.splits, splits)


if __name__ == "__main__":
    run(main)
