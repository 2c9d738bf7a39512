"""Score a folder or a table of images with a bundle, in bounded memory."""

import itertools
import os
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import numpy as np

from humanprior.core.blocks import slabs
from humanprior.core.errors import InputError, listing
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.data.checks import check_number
from humanprior.decisions.applying import destination, output_blocks, write_blocks
from humanprior.decisions.monitoring import warn_if_shifted
from humanprior.deploy.bundle import Bundle
from humanprior.io.outputs import Destination, OutputBlock, OutputShape, names_in_sets
from humanprior.io.store import StoredArray
from humanprior.reader.formats.files import split_name
from humanprior.reader.other_tables import read_image_paths
from humanprior.vision.containers import SUFFIXES, Entry, is_image, list_entries

if TYPE_CHECKING:
    import pandas as pd


def _readable(folder: Path, files: list[str], white: float | None, skips: bool) -> list[int]:
    """Return the rows of the images that can be read. Only `skips` allows others."""
    from humanprior.vision.images import checked_images, refuse_broken

    entries = [Entry(file, 0, 0) for file in files]
    problems = checked_images(folder, entries, white)[-1]
    rows = [row for row, entry in enumerate(entries) if entry not in problems]
    if not (skips and rows):
        fix = "No image can be read." if skips else "Mend these, or add --skip-broken."
        refuse_broken(problems.values(), fix)
    if problems:
        warn(
            "broken-images",
            "\n".join([f"Skipped {len(problems):,} of {len(files):,} images:", *problems.values()]),
        )
    return rows


def predict(
    bundle: str | os.PathLike[str],
    images: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    top_k: int | None = None,
    device: str = "auto",
    logits_out: str | os.PathLike[str] | None = None,
    features_out: str | os.PathLike[str] | None = None,
    skip_broken: bool = False,
    trust_remote_code: bool = False,
) -> "pd.DataFrame | None":
    """Give calibrated probabilities for new images, with the model and calibrator of a bundle.

    It needs the `pipeline` extra. From 100 images up, it warns if `monitor` would find a change.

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
    logits_out : str or path, optional
        A file like `out`, for the model's own scores, which `monitor` and `adapt` take.
    features_out : str or path, optional
        A file like `out`, for the model's features, which some calibrators need beside the logits.
    skip_broken : bool
        Whether to go on without the images that cannot be read. A warning lists them.
    trust_remote_code : bool
        Whether to run the bundle's own Python code. A bundle of a `file/` model is refused without.

    Returns
    -------
    DataFrame or None
        Without `out`, the probabilities, with a row for each path and a column for each class.
        A bundle with conformal sets adds `set`, a list of class names with the most probable
        first. One with a review threshold adds a last column, `review`.

    Examples
    --------
    >>> import humanprior
    >>> probs = humanprior.predict("bundle", "images")
    >>> probs.idxmax(axis=1).to_dict()
    {'1-1500.png': 'one', '3-3.png': 'three', '7-17.png': 'seven'}
    >>> humanprior.predict("bundle", "images", "scores.csv", top_k=3)
    """
    images, model = os.fspath(images), Bundle(bundle, device, trust_remote_code)
    if top_k is not None:
        check_number("--top-k", top_k, 1, len(model.classes))
        if out is None:
            raise InputError("top_k adds columns to a file. Give out too, or leave top_k out.")
    wanted = {"logits": logits_out, "features": features_out}
    _refuse_shared_file({"probabilities": out} | wanted)
    inputs = [Path(bundle), Path(images.partition("::")[0])]
    place = None if out is None else destination(Path(out), model.fitted, top_k, inputs)
    beside = {name: Destination(Path(x), [], inputs, name) for name, x in wanted.items() if x}
    folder, ids, files = _list_images(images, skip_broken)
    rows = _readable(folder, files, model.model.scoring.white, skip_broken)
    arrays = list(dict.fromkeys([*model.arrays, *beside]))
    with tempfile.TemporaryDirectory(prefix="humanprior-") as scratch:
        model.model.extract(folder, [files[row] for row in rows], arrays, Path(scratch))
        scores = {name: StoredArray(Path(scratch, name)) for name in arrays}
        sample = model.sample(scores, kept := np.array(ids)[rows])
        for name, where in beside.items():
            columns = model.classes if name == "logits" else _feature_names(model, scores[name])
            shape = OutputShape(len(kept), columns, kept)
            where.write(shape, ({name: x} for _, x in slabs(scores[name])))
        blocks, frame = output_blocks(model.fitted, sample, top_k), None
        if place is None:
            frame = _as_frame(list(blocks), kept, model.classes)
        else:
            write_blocks(place, sample, blocks)
        warn_if_shifted(model.calibrator, replace(sample, features=None))
    return frame


def _refuse_shared_file(outputs: dict[str, str | os.PathLike[str] | None]) -> None:
    named = [(what, path) for what, path in outputs.items() if path]
    for (first, path), (second, other) in itertools.combinations(named, 2):
        if os.path.realpath(path) == os.path.realpath(other):
            raise InputError(
                f"The {first} and the {second} would both go to {path}. Name two files."
            )


def _feature_names(model: Bundle, features: StoredArray) -> list[str]:
    """Name the columns as the fit's were named, so that `apply` takes the file."""
    if (names := model.calibrator.embedding_names_) is not None:
        return list(map(str, names))
    return [f"feature{column}" for column in range(features.shape[1])]


def _as_frame(blocks: list[OutputBlock], ids: Array, classes: tuple[str, ...]) -> "pd.DataFrame":
    import pandas as pd

    probs = np.concatenate([block["probs"] for block in blocks])
    frame = pd.DataFrame(probs, pd.Index(ids, name="id"), list(classes))
    if "sets" in blocks[0]:
        sets = [names for block in blocks for names in names_in_sets(block, classes)]
        frame.insert(frame.shape[1], "set", pd.Series(sets).to_numpy(), allow_duplicates=True)
    if "review" in blocks[0]:
        flags = np.concatenate([block["review"] for block in blocks])
        frame.insert(frame.shape[1], "review", flags, allow_duplicates=True)
    return frame


def _in_folder(folder: Path) -> list[str]:
    paths = (PurePosixPath(entry.name) for entry in list_entries(folder))
    shown = [str(p) for p in paths if not p.name.startswith(".") and "__MACOSX" not in p.parts]
    skipped = Counter(Path(x).suffix or "without an ending" for x in shown if not is_image(x))
    if skipped:
        warn(
            "files-skipped",
            f"Files skipped in {folder}: {listing(f'{n} {what}' for what, n in skipped.items())}.",
        )
    return list(filter(is_image, shown))


def _list_images(name: str, skip_broken: bool) -> tuple[Path, list[str], list[str]]:
    """Return the folder that paths start from, each image's id, and its path."""
    path, _ = split_name(name)
    if path.is_dir():
        folder = path
        ids = files = _in_folder(path)
    elif is_image(path.name):
        folder, ids, files = path.parent, [path.name], [path.name]
    else:
        folder, ids = path.parent, read_image_paths(name, is_image)[0]
        files = [text.replace("\\", "/") for text in ids]
        missing = [repr(file) for file in files if not (folder / file).is_file()]
        if missing and not skip_broken:
            raise InputError(
                f"{path} lists images that do not exist: {listing(missing)}. Paths are absolute, "
                "or relative to the table."
            )
    if not ids:
        raise InputError(f"{name} has no images. They end in {', '.join(sorted(SUFFIXES))}.")
    return folder, ids, files
