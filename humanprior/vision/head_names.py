"""Match the class names that a model carries with those of the study."""

from collections import defaultdict
from collections.abc import Sequence

from humanprior.core.names import fold, plain_number
from humanprior.errors import InputError, listing


def _places(labels: Sequence[str], classes: Sequence[str]) -> list[int | None]:
    """Each class's one output. A label such as "tabby, tabby cat" answers to either name."""
    whole, parts = defaultdict(set), defaultdict(set)
    for index, label in enumerate(labels):
        whole[plain_number(fold(label))].add(index)
        for part in label.split(","):
            parts[fold(part)].add(index)
    found = [whole[plain_number(fold(name))] or parts[fold(name)] for name in classes]
    return [min(places) if len(places) == 1 else None for places in found]


def _refusal(model: str, labels: Sequence[str], odd: Sequence[str]) -> InputError:
    return InputError(
        f"The outputs of {model} are called {listing(map(repr, labels))}, and do not match the "
        f"study's classes {listing(map(repr, odd))} one to one. Use the same names in the study "
        "and in the model's id2label, or set `probe: true` to fit a new head."
    )


def columns_by_name(model: str, labels: Sequence[str], classes: Sequence[str]) -> list[int]:
    """The output of each class."""
    places = _places(labels, classes)
    if odd := [c for c, p in zip(classes, places, strict=True) if p is None or places.count(p) > 1]:
        raise _refusal(model, labels, odd)
    return [place for place in places if place is not None]


def check_standard_order(model: str, labels: Sequence[str], classes: Sequence[str]) -> None:
    """ImageNet's order is fixed, but its lists of names differ in a few entries, such as crane."""
    places = [place for place in _places(labels, classes) if place is not None]
    if len(places) < 0.9 * len(classes) or places != sorted(places):
        raise _refusal(model, labels, classes)
