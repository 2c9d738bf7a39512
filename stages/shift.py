"""Fit shift-aware HPC for one backbone, and score every method on the corrupted sets."""

from humanprior.core.atomic import replacing
from humanprior.core.types import Array
from humanprior.experiments.shift import Shifted, shift_results
from humanprior.io.store import Store
from humanprior.io.tables import write_tables
from humanprior.pipeline.params import Paths, param, run
from humanprior.pipeline.stored import outputs_of, read_logits, read_tuned


def main(name: str) -> None:
    paths = Paths.active()
    store = Store(paths.artifacts("shifted", f"{name}.zarr"), "outputs")

    def read(key: str) -> tuple[Array, Array]:
        source = outputs_of(paths, name) if key == "test" else store
        return read_logits(paths, source, key), source[f"{key}_features"][:]

    shifted = Shifted(
        name, store.attributes["origin"], store.attributes["sets"], store["rows"][:], read
    )
    tables, fitted = shift_results(
        read_tuned(paths),
        shifted,
        param("shift.clean_copies", int),
        max(param("conformal.coverage", list[float])),
    )
    write_tables(paths.artifacts("tables", f"shift-{name}"), tables)
    with replacing(paths.artifacts("shift-calibrators", name)) as draft:
        for seed, calibrator in fitted.items():
            calibrator.save(draft / f"seed{seed}.hpc")


if __name__ == "__main__":
    run(main)
