"""Whether temperature scaling on labels would tell errors from right answers better.

A calibrator that is fitted to votes is unsure wherever people disagree, which need not be where the
model is wrong. A review threshold depends only on the order of the confidences.
"""

from dataclasses import replace

import numpy as np

from humanprior.calibrators.estimator import Estimator
from humanprior.calibrators.registry import make_calibrator
from humanprior.core.blocks import join, map_blocks
from humanprior.core.findings import quietly, warn
from humanprior.core.types import Array, Sparse, Target
from humanprior.data import targets
from humanprior.data.sample import Sample

# A lead is clear if it is this share of the area, and this many standard errors.
_CLEAR_SHARE = 0.1
_CLEAR_ERRORS = 2.5


def warn_if_temperature_ranks_better(calibrator: Estimator, sample: Sample, target: Target) -> None:
    """Compare the areas under the two risk-coverage curves, row by row, if there are labels."""
    if sample.labels is None:
        return
    labelled = replace(sample, votes=None, answers=None, weights=None)
    with quietly():
        temperature = make_calibrator("temperature").fit_trial(labelled)
    wanted = sample.distribution(target)
    given, plain = (_area_by_row(each, sample, wanted) for each in (calibrator, temperature))
    lead = given - plain
    noise = lead.std() / np.sqrt(len(lead))
    if lead.mean() > max(_CLEAR_SHARE * given.mean(), _CLEAR_ERRORS * noise):
        warn(
            "error-ranking",
            "Temperature scaling on labels ranks these rows' errors better than this calibrator "
            f"(area under the risk-coverage curve {plain.mean():.4f}, against {given.mean():.4f}), "
            "so it may need less review. Fit one on other rows with --method temperature "
            "--target labels.",
        )


def _area_by_row(calibrator: Estimator, sample: Sample, wanted: Sparse) -> Array:
    """Return terms whose mean is the area. An error adds −log of the share of surer rows."""

    def work(logits: Array, rows: slice) -> tuple[Array, Array]:
        log_probs = calibrator.block_log_probs(logits, sample, rows)
        return -np.exp(log_probs.max(axis=1)), log_probs.argmax(axis=1)

    doubt, predicted = map(join, zip(*map_blocks(work, sample.logits), strict=True))
    ordered = np.sort(doubt)
    place = (np.searchsorted(ordered, doubt) + np.searchsorted(ordered, doubt, side="right")) / 2
    rows, columns, shares = targets.entries(wanted, slice(0, len(sample)))
    wrong = np.bincount(rows, shares * (columns != predicted[rows]), len(sample))
    terms: Array = -np.log(place / len(sample)) * wrong
    return terms
