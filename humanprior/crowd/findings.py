"""Say in words what is known of a consensus, and test it on items that were drawn at random."""

import numpy as np

from humanprior.core.blocks import join
from humanprior.core.errors import listing
from humanprior.core.types import Array
from humanprior.crowd.agreement import Agreement, annotator_groups
from humanprior.crowd.crowd import Crowd, fitted_crowd

SAMPLE_SIZE = 100
_FEWEST_CHECKED = 30


def checking_order(ids: Array) -> Array:
    """Shuffle the rows in a way that depends only on the set of ids.

    The items to check are the start of this order. So a later run can tell, with no record and no
    flag, which of the known labels are a random sample.
    """
    return np.random.default_rng(2718).permutation(np.argsort(ids.astype(str), kind="stable"))


def _checked_rows(known: Array, ids: Array) -> Array:
    """Return the start of the order that is all known. A gap ends it, as that item may be hard."""
    order = checking_order(ids)
    return order[np.logical_and.accumulate(known[order] >= 0)]


def _test(crowd: Crowd, rows: Array) -> str:
    """Fit again without these rows' known labels, and score the result on them."""
    from scipy.special import betaincinv

    hidden = crowd.known.copy()
    hidden[rows] = -1
    again = fitted_crowd(crowd.logits, crowd.panel, hidden, crowd.are_verdicts)
    blocks = (x.class_probs for x in again.items())
    labels, confidence = map(join, zip(*((x.argmax(1), x.max(1)) for x in blocks), strict=True))
    right = np.count_nonzero(labels[rows] == crowd.known[rows])
    # Jeffreys' interval, which reaches 0 or 1 where the share does.
    share = right / len(rows)
    low, high = betaincinv(right + 0.5, len(rows) - right + 0.5, [0.025, 0.975])
    which = "all the items" if len(rows) == len(hidden) else "drawn at random"
    return (
        f"Tested on {len(rows):,} checked items, {which}: without their known labels, "
        f"{share:.0%} were right (95% interval {min(low, share):.0%} to {max(high, share):.0%}), "
        f"where the confidence said {confidence[rows].mean():.0%}."
    )


def _share_in_words(crowd: Crowd, ids: Array, how_to_check: str) -> str:
    known = np.count_nonzero(crowd.known >= 0)
    rows = _checked_rows(crowd.known, ids) if known else ids[:0]
    if len(rows) >= min(_FEWEST_CHECKED, len(ids)):
        return _test(crowd, rows)
    unfit = (
        f" The {known:,} known labels lack some of the random sample's first {_FEWEST_CHECKED} "
        "items, so they do not test it."
    )
    return (
        "The share of right labels is an untested estimate. It assumes that each item has one true "
        "class and that most people do not make the same mistake, so it is too high where they do."
        f"{unfit if known else ''} A hundred checked items would test it: {how_to_check}"
    )


def _scores_in_words(crowd: Crowd) -> str:
    if (found := crowd.gain_from_scores()) is None:
        return ""
    gain, margin = found[0], 1.96 * found[1]
    verdict = (
        "helped" if gain > margin else "did harm" if gain < -margin else "made no clear change"
    )
    return (
        f"The scores {verdict}: with them, a held-out answer's log-likelihood changes by "
        f"{gain:+.3f} (95% interval {gain - margin:+.3f} to {gain + margin:+.3f})."
    )


def findings(
    crowd: Crowd, agreement: Agreement | None, ids: Array, how_to_check: str, ordered: bool
) -> list[str]:
    """Return a sentence or two on each thing that a team should know before it uses the labels."""
    told = [_share_in_words(crowd, ids, how_to_check), _scores_in_words(crowd)]
    if agreement:
        told.append(
            f"Agreement: Krippendorff's {'ordinal ' * ordered}alpha is {agreement.alpha:.3f} "
            f"(95% interval {agreement.low:.3f} to {agreement.high:.3f}), on the "
            f"{agreement.items:,} items with two or more answers."
        )
    if groups := annotator_groups(crowd.panel):
        one, other = (listing(names, 10) for names in groups)
        told.append(
            f"The annotators fall into two groups that answer differently: ({one}) and ({other}). "
            "Each agrees more with itself than with the other, so a single label takes a side."
        )
    return list(filter(None, told))
