"""Fit shift-aware HPC for one backbone, and score every method on the corrupted sets."""

from humanprior.core.types import Array
from humanprior.io.atomic import replacing
from humanprior.io.samples import read_logits
from humanprior.io.store import Store
from humanprior.pipeline.params import Paths, param, run
from humanprior.pipeline.stored import read_tuned
from humanprior.study.experiments import conformal
from humanprior.study.experiments.shift import Shifted, graded_shift, shift_results
from humanprior.vision.corruptions.settings import FittedShift


def read_shifted(paths: Paths, backbone: str) -> Shifted:
    store = Store(paths.artifacts("shifted", f"{backbone}.zarr"), "outputs")

    def read(key: str) -> tuple[Array, Array]:
        source = Store(paths.outputs(backbone), "outputs") if key == "test" else store
        return read_logits(source, key), source[f"{key}_features"][:]

    notes = store.attributes
    return Shifted(backbone, notes["origin"], notes["sets"], store["rows"][:], read)


def main(name: str) -> None:
    paths, coverage = Paths.active(), max(param("conformal", conformal.ConformalSettings).coverage)
    tuned, copies = read_tuned(paths), param("shift", FittedShift).clean_copies
    if (severity := tuned.study.whole.severity) is not None:
        result, fitted = graded_shift(tuned, name, severity, coverage)
    else:
        result, fitted = shift_results(tuned, read_shifted(paths, name), copies, coverage)
    result.write(paths.tables(f"shift-{name}"))
    with replacing(paths.artifacts("shift-calibrators", name)) as draft:
        for seed, calibrator in fitted.items():
            calibrator.save(draft / f"seed{seed}.hpc")


if __name__ == "__main__":
    run(main)
