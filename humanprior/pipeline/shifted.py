"""Read a backbone's stored outputs on corrupted images."""

from humanprior.core.types import Array
from humanprior.experiments.shift import Shifted
from humanprior.io.store import Store
from humanprior.pipeline.params import Paths
from humanprior.pipeline.stored import outputs_of, read_logits


def read_shifted(paths: Paths, backbone: str) -> Shifted:
    store = Store(paths.artifacts("shifted", f"{backbone}.zarr"), "outputs")

    def read(key: str) -> tuple[Array, Array]:
        source = outputs_of(paths, backbone) if key == "test" else store
        return read_logits(paths, source, key), source[f"{key}_features"][:]

    notes = store.attributes
    return Shifted(backbone, notes["origin"], notes["sets"], store["rows"][:], read)
