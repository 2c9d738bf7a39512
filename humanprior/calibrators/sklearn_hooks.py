"""What scikit-learn's model selection needs from a calibrator, without importing it early."""

import inspect
import sys
import traceback
from typing import Any

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.types import Array
from humanprior.data.names import Classes

ROUTING_HINT = (
    "In GridSearchCV and its kin, votes and features reach score only after "
    "sklearn.set_config(enable_metadata_routing=True), and with the default scoring."
)


def metadata_request(calibrator: Any) -> Any:
    """Ask for every keyword of `fit` and `score`, so that users need not request them."""
    from sklearn.utils.metadata_routing import MetadataRequest

    request = MetadataRequest(owner=type(calibrator).__name__)
    for method in ("fit", "score"):
        for name, parameter in inspect.signature(getattr(calibrator, method)).parameters.items():
            if parameter.kind is parameter.KEYWORD_ONLY:
                getattr(request, method).add_request(param=name, alias=True)
    return request


def _caller(module: str, function: str) -> dict[str, Any] | None:
    """Return the local values of that function of scikit-learn, if it is waiting for this call.

    Its callers use plain `predict_proba` and consult no hook, so only the stack shows them.
    """
    if module in sys.modules:
        for frame, _ in traceback.walk_stack(inspect.currentframe()):
            if (frame.f_globals.get("__name__"), frame.f_code.co_name) == (module, function):
                return dict(frame.f_locals)
    return None


def _assumed_columns(names: list[str]) -> list[str] | None:
    """Return the labels that a waiting scikit-learn function takes the columns for, if any."""
    if (scorer := _caller("sklearn.metrics._scorer", "_score")) is not None:
        if len(names) == 2 and scorer.get("pos_label") is not None:
            return None  # The scorer finds that class's column by name.
        return [str(label) for label in np.unique(np.asarray(scorer.get("y_true", names)))]
    module = "sklearn.model_selection._validation"
    fold = _caller(module, "_fit_and_predict")
    if fold is None or fold.get("y") is None or fold.get("method") == "predict":
        return None
    # cross_val_predict has replaced each label by its rank, which the fit read as a column.
    if encoder := (_caller(module, "cross_val_predict") or {}).get("le"):
        return [str(label) for label in encoder.classes_]
    # Another process cannot see the labels, so they are taken to be the classes' names.
    return sorted(names, key=int) if all(map(str.isdecimal, names)) else sorted(names)


def refuse_misreading_caller(classes: Array) -> None:
    """scikit-learn takes the columns to be the sorted labels, whatever `classes_` says."""
    if classes.dtype.kind != "U" or (labels := _assumed_columns(classes.tolist())) is None:
        return
    columns = Classes.named(classes.tolist()).find(labels)
    # Labels that name no class are column positions, which sort as the columns do.
    if (columns >= 0).all() and (np.diff(columns) < 0).any():
        raise InputError(
            f"scikit-learn reads the columns as {listing(labels)}, but this calibrator's are "
            f"{listing(classes)}, so the result would be wrong. Leave scoring unset, which gives "
            "the log-likelihood, or sort the columns before fit, or use humanprior.evaluate or "
            "humanprior.CalibratedClassifier."
        )
