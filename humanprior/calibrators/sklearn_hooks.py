"""What scikit-learn's model selection needs from a calibrator, without importing it early."""

import inspect
import re
from typing import Any

import numpy as np

from humanprior.core.findings import stop
from humanprior.core.types import Array
from humanprior.data.checks import as_array
from humanprior.data.names import Classes, plain_number
from humanprior.data.sample import Sample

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


def refuse_unrouted(name: str) -> None:
    """Stop a search whose scorer will not get this input, which the fit has used.

    The fit must do that, since a search turns a scorer's error into NaN, and still picks a winner.
    """
    import sklearn

    if not sklearn.get_config()["enable_metadata_routing"]:
        stop("scorer-input", f"This fit uses {name}, but would be scored without. {ROUTING_HINT}")


def sorted_like_labels(columns: Array, labels: Any, sample: Sample) -> Array:
    """Return the classes in the order that scikit-learn takes results to have: that of the labels.

    Labels that are positions sort as the columns do, so only those that are names change anything.
    """
    if labels is None or columns.dtype.kind != "U":
        return columns
    given = np.asarray(as_array(labels, "labels")[:]).ravel()
    values, rows = np.unique(given.astype(str), return_inverse=True)
    named = Classes.named(columns.tolist()).find(values.tolist())
    # Among classes that are called by numbers, a number may have been read as a position.
    are_positions = len(rows) == len(sample) and (named[rows] != sample.labels).any()
    if are_positions or (named < 0).any():
        return columns
    keys = columns.astype(object)
    keys[named] = values
    numbers = [plain_number(key) for key in keys]
    if not isinstance(given[0], str) and all(re.fullmatch(r"-?\d+(\.\d+)?", x) for x in numbers):
        keys = np.array(numbers, float)
    return columns[np.argsort(keys)]
