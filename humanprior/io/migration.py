"""Bring the values of a saved or pickled object up to date. No other code knows older versions."""

from typing import Any

from humanprior.core.errors import InputError
from humanprior.core.findings import Finding

VERSION = 6


def check_version(version: int) -> None:
    if version > VERSION:
        raise InputError(
            f"it has format version {version}, from a newer humanprior; "
            f"this one reads up to {VERSION}"
        )


def upgraded(version: int, kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of one stored object, as this version would have stored them."""
    # Version 5 only lets a decision stand as another's calibrator. Version 6 only adds verdicts,
    # grades and several questions, whose fields have defaults.
    if version >= 4:
        return fields
    if kind == "prior":
        return _prior(fields)
    return _estimator(kind, fields["settings"] | fields["fitted"])


def unpickled(blank: Any, state: Any) -> dict[str, Any]:
    """Return the attributes for an object that pickle is restoring."""
    if isinstance(state, tuple):
        try:
            check_version(state[0])
        except InputError as error:
            raise InputError(f"Cannot load this pickle: {error}. Upgrade humanprior.") from error
        return dict(state[1])
    # Before version 4, a state was bare attributes: all, or those beside the stored fields.
    if vars(blank):
        return dict(state)
    kind = getattr(blank, "stored_as", "")
    return _prior(state) if kind == "prior" else _estimator(kind, state)


def _prior(old: dict[str, Any]) -> dict[str, Any]:
    values = dict(old)
    order, kept = values.pop("source", values.pop("_source", None)), values.pop("sketches", None)
    if hasattr(order, "sketches"):
        order, kept = order.labels, order.sketches
    return values | {"seen_rows": {"order": order, **(kept or {})}}


def _estimator(kind: str, old: dict[str, Any]) -> dict[str, Any]:
    is_decision = kind in ("conformal-sets", "review-threshold")
    values: dict[str, Any] = ({"per_class": False} if is_decision else {}) | old
    if "classes_" not in values:
        return values  # It was not fitted.
    lacking: dict[str, Any] = {"n_embedding_": 0, "n_opinions_": 0, "embedding_names_": None}
    if is_decision:
        inherited = values["calibrator"].findings_ if values["calibrator"] else []
        lacking |= {"worst_class_": None, "findings_": inherited}
    else:
        lacking |= {"keeps_top_class_": False, "absent_": None, "summary_": None, "findings_": []}
        values["seen_rows_"] = {"scores": old["seen_rows_"]} if old.get("seen_rows_") else {}
    if kind == "auto":
        lacking |= {"runners_up_": [], "shares_": {values["choice_"]: 1.0}}
    values |= {name: value for name, value in lacking.items() if name not in values}
    values.pop("weight_share_", None)
    if summary := values.get("summary_"):
        values["summary_"] = {name: value for name, value in summary.items() if name != "version"}
    findings = [Finding("recorded", text) for text in values["findings_"]]
    return values | {"columns_": values["classes_"], "findings_": findings}
