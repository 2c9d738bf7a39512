"""Pictures on a user's own matplotlib axes, in the report's look."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.core.errors import InputError
from humanprior.core.findings import warn
from humanprior.data.names import numbered, told_apart
from humanprior.metrics.calibration import as_copies, bin_of, reliability
from humanprior.metrics.evaluation import checked_input, score_sample
from humanprior.metrics.scores import SUFFIX, Scores
from humanprior.priors.prior import Prior
from humanprior.report.drawing import BLUE, GREY, OUTCOME, heat_map, short

_FEWEST_ROWS = 10
# With more classes than this, numbers no longer fit in the cells.
_MOST_NUMBERED = 12


def _axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _draw_curve(ax: Any, scores: Scores, suffix: str, **style: Any) -> None:
    confidence, outcome = scores.rows["confidence"], scores.rows["accuracy" + suffix]
    known = np.flatnonzero(~np.isnan(outcome))
    bin_of_row = bin_of(confidence[known])
    shown = known[np.bincount(bin_of_row)[bin_of_row] >= _FEWEST_ROWS]
    if not shown.size:
        warn(
            "few-rows",
            f"No bin of confidence has {_FEWEST_ROWS} rows, so a curve is missing. Give more rows.",
        )
        return
    weights = None if scores.weights is None else as_copies(scores.weights[shown])
    bins = reliability(confidence[shown], outcome[shown], weights)
    ax.plot(bins.confidence, bins.outcome, markersize=4.5, **style)
    band = (bins.outcome - 1.96 * bins.standard_error, bins.outcome + 1.96 * bins.standard_error)
    ax.fill_between(bins.confidence, *band, color=style["color"], alpha=0.12, linewidth=0)


def plot_reliability(
    logits: Any = None,
    labels: Any = None,
    *,
    calibrator: Calibrator | None = None,
    target: str | None = None,
    ax: Any = None,
    **inputs: Any,
) -> Any:
    """Draw how often the model is right at each confidence, with 95% bands.

    A line below the diagonal is overconfident. Bins with fewer than 10 rows are left out.

    Parameters
    ----------
    logits : array of shape (N, K)
        The model's logits, for N rows and K classes.
    labels : array of shape (N,)
        Each row's true class, as an index or a name.
    calibrator : Calibrator, optional
        A fitted calibrator, whose line is drawn beside the raw model's.
    target : {"votes", "labels"}, optional
        What to draw against. By default, votes where there are any.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.
    **inputs
        `probs`, `verdicts`, `votes`, `features`, `classes`, `opinions`, `sample_weight` and
        `class_mix`, as in `evaluate`.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import humanprior
    >>> from matplotlib.figure import Figure
    >>> logits, labels = [[3.0, 0.0]] * 12, [0, 0, 0, 1] * 3
    >>> ax = humanprior.plot_reliability(logits, labels, ax=Figure().subplots())
    >>> ax.lines[-1].get_xydata().round(2)
    array([[0.95, 0.75]])
    """
    sample = checked_input(calibrator, logits, labels, **inputs)
    against, ax = sample.choose_target(target), _axes(ax)
    ax.plot([0, 1], [0, 1], "k:", linewidth=1)
    _draw_curve(
        ax, score_sample(sample), SUFFIX[against], color=GREY, marker="x", label="raw model"
    )
    if calibrator is not None:
        scores = score_sample(sample, calibrator)
        _draw_curve(ax, scores, SUFFIX[against], color=BLUE, marker="o", label="calibrated")
    ax.set(xlabel="Confidence", ylabel=OUTCOME[against], xlim=(0, 1.02), ylim=(0, 1.02))
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, loc="upper left")
    return ax


def _most_confused(prior: Prior, count: int) -> list[int]:
    """The classes of the largest confusions, with each pair side by side."""
    pairs = prior.largest_confusions(3 * prior.n_classes)
    ranked = [int(index) for true, reported, _ in pairs for index in (true, reported)]
    return list(dict.fromkeys([*ranked, *range(count)]))[:count]


def plot_prior(
    prior: Any, *, classes: Sequence[Any] | None = None, max_classes: int = 20, ax: Any = None
) -> Any:
    """Draw how often each class is taken for each other one. The diagonal is left blank.

    Parameters
    ----------
    prior : Prior or array of shape (K, K)
        Such as a fitted calibrator's `prior_`.
    classes : sequence of K names, optional
        The names to show, in the prior's order. By default, the prior's own.
    max_classes : int
        With more classes than this, only those of the most confused pairs are drawn.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import humanprior
    >>> from matplotlib.figure import Figure
    >>> prior = humanprior.Prior([[0.9, 0.1], [0.2, 0.8]], ["cat", "dog"])
    >>> ax = humanprior.plot_prior(prior, ax=Figure().subplots())
    >>> [cell.get_text() for cell in ax.texts]
    ['10.0', '20.0']
    """
    prior = prior if isinstance(prior, Prior) else Prior(prior)
    total = prior.n_classes
    names = (prior.classes or numbered(total)) if classes is None else tuple(map(str, classes))
    if len(names) != total:
        raise InputError(f"There are {len(names)} class names for {total} classes. Give one each.")
    if not isinstance(max_classes, int | np.integer) or max_classes < 2:
        raise InputError(f"max_classes is {max_classes!r}. Give a whole number of at least 2.")
    shown = list(range(total)) if total <= max_classes else _most_confused(prior, max_classes)
    shares = 100 * prior.row_of(np.array(shown)[:, None])[:, shown]
    np.fill_diagonal(shares, np.nan)
    # Shortening can make two names alike.
    apart = told_apart([short(name) for name in names])
    ticks, ax = [apart[i] for i in shown], _axes(ax)
    is_crowded = len(shown) > _MOST_NUMBERED
    image = heat_map(ax, shares, ticks, ticks, "" if is_crowded else ".1f", cmap="Blues", vmin=0)
    # Class names such as $x$ are text, whatever the user's settings.
    as_text = {"parse_math": False, "usetex": False, "size": 7.5 if is_crowded else 9.5}
    ax.set_xticklabels(ticks, **as_text)
    ax.set_yticklabels(ticks, **as_text)
    # A prior does not say whether its rows go by labels or by the most voted class.
    ax.set(xlabel="Reported as", ylabel="Item's class")
    if len(shown) < total:
        ax.set_title(f"The {len(shown)} most confused of {total:,} classes")
    ax.figure.colorbar(image, ax=ax, label="Per cent")
    return ax
