"""Draw each seed's calibration, conformal and scored rows, and save their indices."""

from humanprior.core.errors import InputError
from humanprior.data.names import class_indices
from humanprior.io.store import Store
from humanprior.pipeline.params import Paths, param, run, some_params
from humanprior.study.splits import Sharing, Splitting, make_splits, save_splits


def main() -> None:
    paths = Paths.active()
    targets = Store(paths.data("targets.zarr"), "targets")
    # The first stage that knows the data checks what depends on it, before any model runs.
    if param("study.target", str) == "votes" and "votes" not in targets:
        raise InputError("study.target is votes, but this data set has none. Set it to labels.")
    if param("study.target", str) == "labels" and not targets.attributes.get("has_labels", True):
        raise InputError("study.target is labels, but there are only votes. Set it to votes.")
    classes = targets["classes"][:].tolist()
    for name, members in param("study.groups", dict[str, list[str]]).items():
        class_indices(members, classes, f"study.groups.{name}")
    settings, share = param("split", Splitting), some_params("study", Sharing).calibration_share
    splits = make_splits(
        targets["labels"][:],
        settings.seeds,
        share,
        settings.conformal_share,
        targets.read("scored_only"),
        groups=targets.read("groups"),
    )
    save_splits(paths.artifacts("splits.zarr"), splits)


if __name__ == "__main__":
    run(main)
