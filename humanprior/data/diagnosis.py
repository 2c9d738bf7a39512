"""Find what is wrong between a model's scores and the labels or votes, before any fit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from humanprior.core.blocks import take_rows
from humanprior.core.errors import listing
from humanprior.core.findings import Finding, stop, warn
from humanprior.core.numerics import centre, relative_logits, softmax
from humanprior.core.types import Array, Sparse
from humanprior.data import targets
from humanprior.data.leakage import group_ids
from humanprior.data.sample import Sample

# Only so many rows are read, so that a large fit hardly notices.
_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2**21, 512, 20_000
# In standard errors: a gain that chance hardly ever gives, and one that it never does.
_CLEAR, _OVERWHELMING = 3.0, 5.0
# In standard errors: what a model must claim before its absence shows, and whatever its bias.
_PLAIN, _BEYOND_ANY_MODEL = 7.0, 40.0
# The total variation within which a model has the classes' shares right.
_SAME_SHARES = 0.12
# Logits this far below the top all mean "impossible".
_LOWEST = -30.0
# With fewer rows than this, a model may agree with nothing by bad luck.
_ROWS_TO_JUDGE, _OTHER_ROWS_TO_JUDGE = 30, 10


def diagnosed(sample: Sample, sources: Mapping[str, str]) -> Sample:
    """Tell of odd targets and models, and group rows by id. `sources` names the inputs."""
    if not sample.targets:
        return sample
    if sample.ids is not None:
        sample = replace(sample, groups=group_ids(sample.ids, sample.groups))
    empty = 0 if sample.votes is None else np.count_nonzero(~targets.has_votes(sample.votes))
    # A judge is there to go where people have not.
    if empty and not sample.judges:
        warn(
            "unrated-rows",
            f"{empty} of {len(sample)} rows in {sources.get('votes', 'votes')} have no votes. "
            "They are left out of every fit and figure that uses votes.",
        )
    models = {"The model": sample.logits} if sample.has_scores else {}
    if sample.has_other_models:
        for name, opinion in zip(sample.opinion_names, sample.opinions, strict=True):
            models[f"The model of {name}"] = opinion
    for name in sample.models("backbone")[:-1]:
        logits: Any = sample.outputs[name].logits
        models[f"The model {name}"] = logits
    for whose, scores in models.items():
        for finding in findings_of(replace(sample, logits=scores), whose, sources):
            (stop if finding.stops else warn)(finding.code, finding)
    return sample


def findings_of(
    sample: Sample, whose: str = "The model", sources: Mapping[str, str] | None = None
) -> tuple[Finding, ...]:
    """Say whether the classes or the rows are in a wrong order, or the model is at chance."""
    names = {target: f"the {target}" for target in targets.TARGETS} | dict(sources or {})
    classes = np.array(sample.class_names)
    count = min(max(_CELLS // sample.n_classes, _FEWEST_ROWS), _MOST_ROWS)
    found: list[Finding | None] = []
    for target in sample.targets:
        shares = sample.distribution(target)
        rows = np.flatnonzero(targets.has_votes(shares))
        # At random, since evenly spaced rows may keep step with an order of classes.
        rows = rows[np.sort(np.random.default_rng(0).permutation(len(rows))[:count])]
        if len(rows):
            logits = relative_logits(np.maximum(centre(take_rows(sample.logits, rows)), _LOWEST))
            about = whose, names[target]
            # A verdict names its class, and claims no confidence that its rows could belie.
            has_order, has_rows = sample.judges, sample.judges or sample.joined_by_id
            is_related = sample.ordered and _rise_together(logits, shares[rows])
            found.append(
                (None if has_order else _wrong_order(logits, shares[rows], classes, *about))
                or (None if has_rows else _wrong_rows(logits, shares[rows], *about))
                or (None if is_related else _at_chance(logits, shares[rows], *about))
            )
    return tuple(filter(None, found))


def _rise_together(logits: Array, shares: Sparse) -> bool:
    """Whether higher grades plainly go with higher grades, which a harsh model's do too."""
    grades = np.arange(logits.shape[1])
    own, given = (x - x.mean() for x in (softmax(logits) @ grades, shares @ grades))
    return bool(own @ given > _CLEAR * np.linalg.norm(own * given))


def _agreement(predicted: Array, shares: Sparse) -> Array:
    """Return each row's share of its target on the predicted class."""
    rows, columns, values = targets.entries(shares, slice(0, len(predicted)))
    return np.bincount(rows, values * (columns == predicted[rows]), len(predicted))


def _unbiased_top(logits: Array) -> Array:
    """Return each row's top class, once no class is favoured on average."""
    top: Array = (logits - logits.mean(axis=0)).argmax(axis=1)
    return top


def _beside_chance(predicted: Array, shares: Sparse) -> tuple[float, float, bool]:
    """Return the agreement, what chance gives, and whether the first is clearly higher."""
    agreement = float(_agreement(predicted, shares).mean())
    chance = min(float(shares.mean(axis=0)[predicted].mean()), 1)
    margin = min(3.5 * np.sqrt(chance * (1 - chance) / len(predicted)), 0.1 * (1 - chance))
    return agreement, chance, bool(agreement >= chance + margin)


def _at_chance(logits: Array, shares: Sparse, whose: str, target: str) -> Finding | None:
    n, k = logits.shape
    agreement, chance, is_above = _beside_chance(logits.argmax(axis=1), shares)
    # Where one class is nearly always right, chance is near 1 and says nothing.
    if n < _ROWS_TO_JUDGE or chance >= 0.75 or is_above:
        return None
    # A strong model that favours one class too much is not weak.
    unbiased, by_chance, _ = _beside_chance(_unbiased_top(logits), shares)
    if unbiased - by_chance > _OVERWHELMING * np.sqrt(by_chance * (1 - by_chance) / n):
        return None
    # An order of classes shows only where each class has a few rows.
    suspects = "its rows" if n >= 5 * k else "its rows or its classes"
    return Finding(
        "at-chance",
        f"{whose} agrees with {target} on {agreement:.1%} of rows, where chance gives "
        f"{chance:.1%}. Either it is weak, or {suspects} do not match those of {target}.",
    )


def _wrong_rows(logits: Array, shares: Sparse, whose: str, target: str) -> Finding | None:
    """Find scores that would fit the target as a whole, but have nothing to do with it by row.

    The covariance of probabilities and targets is 0 for shuffled rows, and for a calibrated model
    it is the probabilities' own variance. A model that is merely poor gets the classes' shares
    wrong too, or shows some covariance, of either sign, once there are many rows.
    """
    n, probs, rates = len(logits), softmax(logits.astype(float)), shares.mean(axis=0)
    centred = probs - probs.mean(axis=0)
    rows, columns, values = targets.entries(shares, slice(0, n))
    found, claimed = values @ centred[rows, columns], np.sum(centred**2)
    # The spread of `found` over all shuffles, estimated by pairing each row with a few others.
    terms = [
        np.bincount(rows, values * other[rows, columns], n) - other @ rates
        for other in (np.roll(centred, by, axis=0) for by in range(1, n, 1 + n // 8))
    ]
    error = np.sqrt(n * np.mean(np.square(terms))) if terms else np.inf
    # Rows that nearly all have one class look the same in any order.
    if n < _ROWS_TO_JUDGE or n * (1 - rates.max()) < _OTHER_ROWS_TO_JUDGE:
        return None
    if abs(found) >= _CLEAR * error or claimed <= _PLAIN * error:
        return None
    by_chance = np.sqrt(np.abs(rates * (1 - rates)) / (np.pi * n)).sum()
    has_the_shares = np.abs(probs.mean(axis=0) - rates).sum() / 2 < max(_SAME_SHARES, by_chance)
    if not has_the_shares and claimed < _BEYOND_ANY_MODEL * error:
        return None
    return Finding(
        "row-order",
        f"{whose} is sure of its classes, but they have nothing to do with {target} on the same "
        "rows. The rows were matched by order, and seem to be in another order. Put them in the "
        "same order, or give both an id.",
        stops=True,
    )


def _wrong_order(
    logits: Array, shares: Sparse, classes: Array, whose: str, target: str
) -> Finding | None:
    order, evidence = _best_order(logits, shares)
    if not evidence:
        return None
    predicted = logits.argmax(axis=1)
    given, best = (_agreement(x, shares).mean() for x in (predicted, order[predicted]))
    if best <= given:
        return None
    moved = np.flatnonzero(order != np.arange(len(order)))
    changes = listing((f"{classes[j]} fits {classes[order[j]]}" for j in moved), 6)
    return Finding(
        "class-order",
        f"{whose} seems to have its classes in another order than {target}: column {changes}. "
        f"It agrees with them on {given:.1%} of rows, and on {best:.1%} if its columns are, in "
        f"order: {listing(classes[order], 100)}. Put the class names in the model's order.",
        stops=True,
    )


def _best_order(logits: Array, shares: Sparse) -> tuple[Array, float]:
    """Return the class that each column fits, and the largest gain in standard errors, or 0.

    This is the best assignment of columns to classes (the Hungarian method). It counts only how
    far a column and a class meet more often than their rates explain, since a model that merely
    favours the wrong class needs a bias, and no other order. A cycle of the assignment is kept if
    it beats the given order, and is stronger than the best of so many cycles would be by chance.
    """
    from scipy import sparse

    n, k = logits.shape
    predicted = _unbiased_top(logits)
    meetings = sparse.csr_array((np.ones(n), (predicted, np.arange(n))), (k, n)) @ shares
    uses, rates = np.bincount(predicted, minlength=k), shares.mean(axis=0)

    # Only a column that fits some class better than its own can start a cycle.
    columns, others, counts = targets.entries(meetings, slice(0, k))
    own = meetings.diagonal() - uses * rates
    is_better = counts - uses[columns] * rates[others] > own[columns] + 1e-9
    suspects = np.union1d(columns[is_better], others[is_better])
    order, strongest = np.arange(k), 0.0
    # Single meetings show nothing, and the solver is slow to import.
    if not (counts[is_better] > 1).any():
        return order, strongest
    from scipy.optimize import linear_sum_assignment
    from scipy.special import kl_div

    seen, expected = (
        meetings[suspects][:, suspects].toarray(),
        np.outer(uses[suspects], rates[suspects]),
    )
    # Of equal assignments, the one that moves the fewest columns.
    match = linear_sum_assignment(seen - expected + 1e-6 * np.eye(len(seen)), maximize=True)[1]
    for cycle in _cycles(match):
        met, by_chance = seen[cycle, match[cycle]], expected[cycle, match[cycle]]
        surprise = np.sign(met - by_chance) * kl_div(met, by_chance + 1e-12)
        # Grades that are all one too high fit well, but for the column that has to wrap around.
        if surprise.sum() < len(cycle) * np.log(k) or surprise.min() < -2:
            continue
        moved = np.arange(k)
        moved[suspects[cycle]] = suspects[match[cycle]]
        after, before = (_agreement(x, shares) - rates[x] for x in (moved[predicted], predicted))
        evidence = (after - before).sum() / np.linalg.norm(after - before)
        if evidence > _CLEAR:
            order[suspects[cycle]], strongest = moved[suspects[cycle]], max(strongest, evidence)
    return order, float(strongest)


def _cycles(permutation: Array) -> list[list[int]]:
    """Return the cycles of two or more places."""
    found, left = [], set(np.flatnonzero(permutation != np.arange(len(permutation))).tolist())
    while left:
        cycle = [left.pop()]
        while (following := int(permutation[cycle[-1]])) != cycle[0]:
            cycle.append(following)
            left.remove(following)
        found.append(cycle)
    return found
