"""Part Python's inputs by question, so that each part can go the usual way."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ParamSpec

import numpy as np

from humanprior.arrays.values import indexed_by_item
from humanprior.core.errors import InputError, listing
from humanprior.core.types import Array
from humanprior.data import checks
from humanprior.data.names import class_indices, column_names, is_numbered, numbered
from humanprior.data.parts import SCORES
from humanprior.data.questions import NO_YES, Questions, both_classes
from humanprior.data.targets import TARGETS

P = ParamSpec("P")
Inputs = dict[str, Any]


def _raters(votes: Any) -> Sequence[Any]:
    """List each rater's table of ticks. One table alone holds shares."""
    return votes if isinstance(votes, list | tuple) and np.ndim(votes[0]) == 2 else []


def _by_label(values: Any, name: str, labels: Sequence[str]) -> Array:
    """Return N×L numbers in the order of `labels`, with NaN for a gap."""
    table = values.astype(float) if hasattr(values, "iloc") and name in TARGETS else values
    matrix, own = np.asarray(checks.as_matrix(table, name, "labels")[:]), column_names(values)
    if own and not is_numbered(labels):
        return matrix[:, class_indices(labels, own, name)]
    if matrix.shape[1] != len(labels):
        raise InputError(
            f"{name} has {matrix.shape[1]} columns, but there are {len(labels)} labels "
            f"({listing(labels)}). Give one column for each."
        )
    return matrix


def _ticks(values: Any, name: str, labels: Sequence[str], shares: bool = False) -> Array:
    matrix = _by_label(values, name, labels).astype(float)
    is_odd = (matrix < 0) | (matrix > 1) | ((matrix % 1 > 0) & (not shares))
    if is_odd.any():
        raise InputError(
            f"{name} has {matrix[is_odd][0]:g}. Give 0 or 1 for each label. As votes, give a list "
            "with each rater's table, or the share of people who said yes."
        )
    return matrix


def _multi_label(inputs: Inputs, fitted: Sequence[str]) -> Questions[Inputs]:
    given = {role: inputs[role] for role in (*SCORES, *TARGETS) if inputs.get(role) is not None}
    if not given:
        raise InputError("Give the model's scores, with a column for each label.")
    first = next(iter(given.values()))
    for target in TARGETS:  # A data frame may rate only some of the items.
        if hasattr(given.get(target), "iloc") and len(given[target]) < len(first):
            items = first.index if hasattr(first, "iloc") else range(len(first))
            given[target] = given[target].reindex(items)
    tables = [table for x in given.values() for table in _raters(x) or [x]]
    checks.check_same_index({f"table {i}": table for i, table in enumerate(tables, 1)})
    listed = () if inputs.get("classes") is None else checks.check_classes(inputs["classes"])
    named = filter(None, (listed, fitted, *map(column_names, tables)))
    labels = next(named, None) or numbered(checks.as_matrix(tables[0], "The input").shape[1])

    def scores(values: Any, name: str) -> list[Array]:
        return [both_classes(x, "probs" in given) for x in _by_label(values, name, labels).T]

    columns: dict[str, Any] = {x: scores(given[x], x) for x in ("logits", "probs") if x in given}
    for role in {"labels", "verdicts"} & given.keys():
        columns[role] = _ticks(given[role], role, labels).T
    if "votes" in given:
        raters = _raters(given["votes"])
        ticks = np.stack(
            [_ticks(x, "votes", labels, not raters) for x in raters or [given["votes"]]]
        )
        columns["votes"] = np.stack([np.nansum(x, axis=0).T for x in (1 - ticks, ticks)], axis=2)
    if inputs.get("opinions"):
        columns["opinions"] = [
            *zip(*(scores(x, "an opinion") for x in inputs["opinions"]), strict=True)
        ]
    shared = inputs | ({"classes": NO_YES} if "classes" in inputs else {})
    parts = {x: shared | {k: v[i] for k, v in columns.items()} for i, x in enumerate(labels)}
    return Questions(parts, multi_label=True)


def _parts_of(value: Any, role: str) -> Mapping[str, Any] | None:
    """Part a data frame by its column `question`. A dict of scores is parted already."""
    if "question" in getattr(value, "columns", ()):
        groups = value.groupby("question", sort=False, observed=True)
        parts = {str(x): rows.drop(columns="question") for x, rows in groups}
        return {x: indexed_by_item(rows) for x, rows in parts.items()} if role in SCORES else parts
    return {str(x): part for x, part in value.items()} if isinstance(value, Mapping) else None


def by_question(inputs: Inputs, multi_label: bool, fitted: Sequence[str] = ()) -> Questions[Inputs]:
    """Return each question's keyword arguments. `fitted` names a calibrator's questions."""
    if multi_label:
        return _multi_label(inputs, fitted)
    parted = {role: _parts_of(value, role) for role, value in inputs.items()}
    first = next((role for role in (*SCORES, "votes") if inputs.get(role) is not None), None)
    # A dict of votes is a table of columns, unless the scores have questions.
    if not first or not parted[first] or (first == "votes" and isinstance(inputs[first], Mapping)):
        return Questions.one(inputs)

    def own(role: str, question: str) -> Any:
        if question in (parts := parted[role] or {}):
            return parts[question]
        if role in TARGETS and inputs[role] is not None:
            raise InputError(
                f"{role} has nothing for the question {question!r}. Give a dict by question, or a "
                "data frame with a column 'question'."
            )
        return inputs[role]

    return Questions({x: {role: own(role, x) for role in inputs} for x in parted[first] or ()})


def for_each_question(
    join: Callable[[Questions[Any]], Any],
) -> Callable[[Callable[P, Any]], Callable[P, Any]]:
    """Let a public function of one question take several. `join` makes one result of them."""

    def decorate(function: Callable[P, Any]) -> Callable[P, Any]:
        @functools.wraps(function)
        def wrapper(*args: P.args, **kwargs: P.kwargs) -> Any:
            given = inspect.signature(function).bind(*args, **kwargs).arguments
            inputs, is_multi = {"classes": None, **given}, given.get("multi_label", False)
            fitted = getattr(inputs.get("calibrator"), "questions_", None)
            if fitted is None and inputs.get("calibrator") is not None:
                return function(*args, **kwargs)
            names, is_multi = ([*fitted.parts], fitted.multi_label) if fitted else ([], is_multi)
            parts = by_question(inputs, is_multi, names)
            if fitted:
                parts = parts.map(lambda own, each: own | {"calibrator": each}, fitted)
            results = parts.map(lambda own: function(**own))  # type: ignore[call-arg]
            return join(results) if results.are_several else results.first

        return wrapper

    return decorate
