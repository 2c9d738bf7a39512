"""Score new images with a bundle. torch is imported only once the bundle has proved usable."""

import json
import os
import tempfile
from collections import Counter
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import numpy as np

from humanprior.applying import destination, output_blocks, write_blocks
from humanprior.calibrators.base import Calibrator
from humanprior.core.types import Array
from humanprior.data.checks import check_number
from humanprior.data.sample import Sample
from humanprior.decisions.base import Decision
from humanprior.errors import InputError, listing, missing_extra, warn
from humanprior.io.outputs import OutputBlock
from humanprior.io.store import StoredArray
from humanprior.loading import load
from humanprior.reader.formats.files import split_name
from humanprior.reader.other_tables import read_image_paths
from humanprior.vision.containers import SUFFIXES, list_entries

if TYPE_CHECKING:
    import pandas as pd

VERSION = 1


def _read_classes(bundle: Path) -> tuple[str, ...]:
    """Read the classes of a bundle that can score images."""
    file = bundle / "bundle.json"
    try:
        described = json.loads(file.read_bytes())
        is_newer = described["version"] > VERSION
        has_model, classes = (
            (None, ()) if is_newer else (described["has_model"], described["classes"])
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{bundle} is not a bundle: it has no readable bundle.json. Give the folder that the "
            "ship stage wrote."
        ) from error
    if is_newer:
        raise InputError(
            f"{file} has version {described['version']}, and this humanprior reads up to version "
            f"{VERSION}. Upgrade humanprior."
        )
    if not has_model:
        raise InputError(
            f"{bundle} was made from stored scores, so it holds no model. {_by_apply(bundle)}"
        )
    return tuple(map(str, classes))


def _by_apply(bundle: Path) -> str:
    file = bundle / "calibrator.hpc"
    return f"Score the images yourself, and give the scores to `humanprior apply` with {file}."


def _read_calibrator(bundle: Path, classes: tuple[str, ...]) -> tuple[Calibrator, Decision | None]:
    file = bundle / "calibrator.hpc"
    loaded = load(file)
    decision = loaded if isinstance(loaded, Decision) else None
    calibrator = decision.calibrator if decision else loaded
    if not isinstance(calibrator, Calibrator):
        raise InputError(f"{file} holds no calibrator. Copy the whole bundle again.")
    if calibrator.fitted_columns.classes.names not in (None, classes):
        raise InputError(
            f"{file} is for the classes {listing(calibrator.classes_)}, but the bundle's are "
            f"{listing(classes)}. Copy the whole bundle again."
        )
    if calibrator.n_opinions_:
        raise InputError(f"{file} needs other models' scores too. {_by_apply(bundle)}")
    return calibrator, decision


def _extract(
    bundle: Path, images: str, device: str, with_features: bool, scratch: Path
) -> tuple[Array, dict[str, Any]]:
    """Return the images' ids, and their scores, which stay on disk."""
    for module in ("torch", "PIL"):
        if find_spec(module) is None:
            raise missing_extra(module, "pipeline")

    folder, ids, files = list_images(images)
    from humanprior.vision.bundled_model import BundledModel

    model = BundledModel(bundle / "model", device)
    if with_features and not model.scoring.own_features:
        raise InputError(
            f"The calibrator in {bundle} needs another model's features. {_by_apply(bundle)}"
        )
    arrays = ["logits", "features"] if with_features else ["logits"]
    model.extract(folder, files, arrays, scratch)
    return np.array(ids), {name: StoredArray(scratch / name) for name in arrays}


def predict(
    bundle: str | os.PathLike[str],
    images: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    top_k: int | None = None,
    device: str = "auto",
) -> "pd.DataFrame | None":
    """Give calibrated probabilities for new images, with the model and calibrator of a bundle.

    It needs the `pipeline` extra. A bundle of a `file/` model runs that model's Python code.

    Parameters
    ----------
    bundle : str or path
        The folder that the `ship` stage wrote, or a copy of it.
    images : str or path
        A folder of any depth, one image, or a table with a column of paths.
    out : str or path, optional
        A .npy, .zarr, .parquet, .csv or .tsv file, which is written a block at a time.
    top_k : int, optional
        Also write this many of the most probable classes to `out`.
    device : str
        "auto", "cpu", "mps", "cuda" or "cuda:N".

    Returns
    -------
    DataFrame or None
        Without `out`, the probabilities, with a row for each path and a column for each class.
        A bundle with a review threshold adds a last column, `review`.

    Examples
    --------
    >>> import humanprior
    >>> probs = humanprior.predict("bundle", "images")
    >>> probs.idxmax(axis=1).to_dict()
    {'1-1500.png': 'one', '3-3.png': 'three', '7-17.png': 'seven'}
    >>> humanprior.predict("bundle", "images", "scores.csv", top_k=3)
    """
    bundle, images = Path(bundle), os.fspath(images)
    classes = _read_classes(bundle)
    calibrator, decision = _read_calibrator(bundle, classes)
    if top_k is not None:
        check_number("--top-k", top_k, 1, len(classes))
        if out is None:
            raise InputError("top_k adds columns to a file. Give out too, or leave top_k out.")
    inputs = [bundle, Path(images.partition("::")[0])]
    place = None if out is None else destination(Path(out), decision, top_k, inputs)
    with tempfile.TemporaryDirectory(prefix="humanprior-") as scratch:
        ids, scores = _extract(bundle, images, device, bool(calibrator.n_embedding_), Path(scratch))
        sample = Sample(**scores, classes=classes, ids=ids)
        calibrator.check_fits(sample)
        blocks = output_blocks(calibrator, decision, sample, top_k)
        if place is None:
            return _as_frame(list(blocks), ids, classes)
        write_blocks(place, sample, blocks)
    return None


def _as_frame(blocks: list[OutputBlock], ids: Array, classes: tuple[str, ...]) -> "pd.DataFrame":
    import pandas as pd

    probs = np.concatenate([block["probs"] for block in blocks])
    frame = pd.DataFrame(probs, pd.Index(ids, name="id"), list(classes))
    if "review" in blocks[0]:
        flags = np.concatenate([block["review"] for block in blocks])
        frame.insert(len(classes), "review", flags, allow_duplicates=True)
    return frame


def _is_image(name: str) -> bool:
    return PurePosixPath(name.strip()).suffix.lower() in SUFFIXES


def _in_folder(folder: Path) -> list[str]:
    paths = (PurePosixPath(entry.name) for entry in list_entries(folder))
    shown = [str(p) for p in paths if not p.name.startswith(".") and "__MACOSX" not in p.parts]
    skipped = Counter(Path(x).suffix or "without an ending" for x in shown if not _is_image(x))
    if skipped:
        warn(f"Files skipped in {folder}: {listing(f'{n} {what}' for what, n in skipped.items())}.")
    return list(filter(_is_image, shown))


def list_images(name: str) -> tuple[Path, list[str], list[str]]:
    """Return the folder that paths start from, each image's id, and its path."""
    path, _ = split_name(name)
    if path.is_dir():
        folder = path
        ids = files = _in_folder(path)
    elif _is_image(path.name):
        folder, ids, files = path.parent, [path.name], [path.name]
    else:
        folder, ids = path.parent, read_image_paths(name, _is_image)
        files = [text.replace("\\", "/") for text in ids]
        if missing := [repr(file) for file in files if not (folder / file).is_file()]:
            raise InputError(
                f"{path} lists images that do not exist: {listing(missing)}. Paths are absolute, "
                "or relative to the table."
            )
    if not ids:
        raise InputError(f"{name} has no images. They end in {', '.join(sorted(SUFFIXES))}.")
    return folder, ids, files
