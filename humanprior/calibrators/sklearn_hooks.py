"""What scikit-learn's model selection needs from a calibrator, without importing it early."""

import inspect
import sys
import traceback
from typing import Any

import numpy as np

from humanprior.core.types import Array
from humanprior.data.names import Classes
from humanprior.errors import InputError, listing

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


def _calling_scorer() -> dict[str, Any] | None:
    """The local values of the scikit-learn scorer that is asking for probabilities, if any.

    A scorer calls plain `predict_proba` and consults no hook, so only the stack shows it.
    """
    module = "sklearn.metrics._scorer"
    if module in sys.modules:
        for frame, _ in traceback.walk_stack(inspect.currentframe()):
            if (frame.f_globals.get("__name__"), frame.f_code.co_name) == (module, "_score"):
                return dict(frame.f_locals)
    return None


def refuse_misreading_scorer(classes: Array) -> None:
    """scikit-learn's metrics take the columns to be the sorted labels, whatever `classes_` says."""
    if classes.dtype.kind != "U" or (scorer := _calling_scorer()) is None:
        return
    if len(classes) == 2 and scorer.get("pos_label") is not None:
        return  # The scorer finds that class's column by name.
    labels = np.unique(np.asarray(scorer.get("y_true", classes)))
    columns = Classes.named(classes.tolist()).find([str(label) for label in labels])
    # Labels that name no class are column positions, which sort as the columns do.
    if (columns >= 0).all() and (np.diff(columns) < 0).any():
        raise InputError(
            f"scikit-learn's scorers read the columns as {listing(labels)}, but this calibrator's "
            f"are {listing(classes)}, so the figure would be wrong. Leave scoring unset, which "
            "gives the log-likelihood, or sort the columns before fit, or use humanprior.evaluate "
            "or humanprior.CalibratedClassifier."
        )
