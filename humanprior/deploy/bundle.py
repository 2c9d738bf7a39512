"""Load what was saved, and use a bundle. torch is imported only for a usable bundle."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.core.errors import InputError, listing, missing_extra
from humanprior.core.types import Array
from humanprior.data.sample import Sample
from humanprior.decisions.applying import output_blocks
from humanprior.decisions.base import Decision, calibrator_of, decision_for
from humanprior.decisions.saved import is_bundle, load_saved
from humanprior.io.container import PathLike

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


def _read_fitted(bundle: Path, classes: tuple[str, ...]) -> Calibrator | Decision:
    file = bundle / "calibrator.hpc"
    loaded: Calibrator | Decision = load_saved(file)
    calibrator = loaded.calibrator if isinstance(loaded, Decision) else loaded
    if not isinstance(calibrator, Calibrator):
        raise InputError(f"{file} holds no calibrator. Copy the whole bundle again.")
    if calibrator.fitted_columns.classes.names not in (None, classes):
        raise InputError(
            f"{file} is for the classes {listing(calibrator.columns_)}, but the bundle's are "
            f"{listing(classes)}. Copy the whole bundle again."
        )
    if calibrator.n_opinions_:
        raise InputError(f"{file} needs other models' scores too. {_by_apply(bundle)}")
    return loaded


class Bundle:
    """A study's model with its calibrator. Any number of threads may score with it at once."""

    def __init__(
        self, path: PathLike, device: str = "auto", trust_remote_code: bool = False
    ) -> None:
        folder = Path(path)
        self.classes = _read_classes(folder)
        self.classes_ = np.array(self.classes)
        # The calibrator with any threshold and sets, and the calibrator alone.
        self.fitted = _read_fitted(folder, self.classes)
        self.calibrator = calibrator_of(self.fitted)
        for module in ("torch", "PIL"):
            if find_spec(module) is None:
                raise missing_extra(module, "pipeline")
        from humanprior.vision.bundled_model import BundledModel

        self.model = BundledModel(folder / "model", device, trust_remote_code)
        # The model's outputs that the calibrator takes.
        self.arrays = ["logits", "features"] if self.calibrator.n_embedding_ else ["logits"]
        if "features" in self.arrays and not self.model.scoring.own_features:
            raise InputError(
                f"The calibrator in {folder} needs another model's features. {_by_apply(folder)}"
            )

    def sample(self, scores: dict[str, Any], ids: Array | None = None) -> Sample:
        taken: Any = {name: scores[name] for name in self.arrays}
        found = Sample(**taken, classes=self.classes, ids=ids)
        self.calibrator.check_fits(found)
        return found

    def _scores(self, images: Any) -> dict[str, Array]:
        # Three axes that end in a colour are one image, and otherwise a stack of grey ones.
        if isinstance(images, np.ndarray) and images.dtype.kind in "fiub":
            is_one = images.ndim < 3 or images.shape[2:] in ((1,), (3,), (4,))
            if images.ndim == 3 and not is_one:
                raise InputError(
                    f"The array has shape {images.shape}. Give height × width × RGB for one image, "
                    "or a list of images."
                )
        else:
            is_one = isinstance(images, str | bytes | bytearray) or not hasattr(images, "__iter__")
        if not (listed := [images] if is_one else list(images)):
            raise InputError("There are no images. Give at least one.")
        return self.model.score(listed)

    def outputs(self, images: Any) -> dict[str, Array]:
        """Return `logits`, `probs` and any `review` and `sets`, from one run of the model.

        It also returns `features` if the calibrator needs them.
        """
        sample = self.sample(scores := self._scores(images))
        blocks = list(output_blocks(self.fitted, sample, None))
        found = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        return {name: scores[name] for name in self.arrays} | found

    def logits(self, images: Any) -> Array:
        """Return the model's own scores, which `monitor` and `adapt` take."""
        return self._scores(images)["logits"]

    def predict_proba(self, images: Any) -> Array:
        """Return calibrated probabilities, with a row for each image."""
        return self.outputs(images)["probs"]

    def predict(self, images: Any) -> Array:
        """Return the most probable class of each image."""
        return self.classes_[self.predict_proba(images).argmax(axis=1)]

    def predict_review(self, images: Any) -> Array:
        """Return whether a person should review each image."""
        decision_for(self.fitted, "review", "This bundle")
        return self.outputs(images)["review"]

    def predict_sets(self, images: Any) -> Array:
        """Return which classes are in each image's conformal set."""
        decision_for(self.fitted, "sets", "This bundle")
        return self.outputs(images)["sets"]


def load(path: PathLike, *, device: str = "auto", trust_remote_code: bool = False) -> Any:
    """Read a saved calibrator, prior, sets, threshold or bundle. A damaged or newer one is refused.

    Parameters
    ----------
    path : str or path
        A file that `save` or the `humanprior` command wrote, or a study's bundle.
    device : str
        Where a bundle's model runs: "auto", "cpu", "mps", "cuda" or "cuda:N".
    trust_remote_code : bool
        Whether to run the bundle's own Python code. A bundle of a `file/` model is refused without.

    Returns
    -------
    Calibrator, Prior, ConformalSets, ReviewThreshold, PerQuestion or a bundle's model
        The object that was saved. A bundle's model has `classes_`, `calibrator`, and the methods
        `predict_proba`, `predict`, `predict_review`, `predict_sets`, `logits` and `outputs`. Each
        takes one image or a list, as paths, bytes, PIL images or height × width × RGB arrays.

    Examples
    --------
    >>> import humanprior
    >>> logits, labels = [[3.0, 0.0]] * 4, [0, 0, 0, 1]
    >>> calibrator = humanprior.Temperature().fit(logits, labels)
    >>> calibrator.save("model.hpc")
    >>> humanprior.load("model.hpc").beta_ == calibrator.beta_
    True
    """
    return Bundle(path, device, trust_remote_code) if is_bundle(path) else load_saved(path)
