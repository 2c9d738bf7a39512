"""Eq. 10: the α and β with the lowest loss that keep the accuracy."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from humanprior.calibrators.fitting.beta import fit_beta
from humanprior.calibrators.fitting.linear_curve import LinearCurve
from humanprior.calibrators.fitting.problem import Block, Problem
from humanprior.calibrators.fitting.rules import Curve, Rule
from humanprior.calibrators.prediction import Logits, Probabilities, levelled
from humanprior.core.findings import warn
from humanprior.core.numerics import safe_log
from humanprior.core.progress import tick
from humanprior.core.types import Array

PAPER_ALPHAS = np.linspace(0, 1, 21)
PAPER_BETAS = np.linspace(0.1, 5, 50)
FINE_ALPHAS = np.linspace(0, 1, 201)
# Between the points of a parabola, in log β.
_STEP = 0.05


class Point(NamedTuple):
    loss: float
    alpha: float
    beta: float


class AllowedPoint(Point):
    """A point that is known to keep the accuracy limit."""


def grid_losses(
    problem: Problem, rule: Rule, alphas: Array = PAPER_ALPHAS, betas: Array = PAPER_BETAS
) -> Array:
    """The loss at every α (rows) and β (columns)."""
    curves = (rule.curve(problem, beta) for beta in betas)
    return np.array([[curve(alpha) for alpha in alphas] for curve in curves]).T


def minimise(
    function: Callable[[float], float], low: float, high: float, tolerance: float
) -> float:
    from scipy.optimize import minimize_scalar

    options = {"xatol": tolerance}
    return float(minimize_scalar(function, bounds=(low, high), method="bounded", options=options).x)


def best_share(curve: Curve) -> tuple[float, float]:
    """The lowest loss in 0..1, ends included, and where it is."""
    if isinstance(curve, LinearCurve):
        return curve(alpha := curve.best()), alpha
    loss = functools.cache(curve)
    return min((loss(alpha), alpha) for alpha in (0.0, minimise(loss, 0, 1, 1e-4), 1.0))


def accuracy_change(problem: Problem, rule: Rule, beta: float, alphas: Array) -> Array:
    """The change of accuracy at each α, in one pass: a row is right on an interval of α."""

    def count(block: Block) -> Array:
        scaled = np.float32(beta) * block.logits
        rows = rule.may_change_top(scaled, alphas.max())
        rows = rows[block.answers[rows] >= 0]
        if not rows.size:
            return np.zeros(len(alphas))
        (start, end), top = rule.ends(scaled[rows]), scaled[rows].argmax(axis=1)
        # Scores are linear in α, so a class that wins at both ends wins in between.
        moves = end.argmax(axis=1) != top
        answers = block.answers[rows[moves], None]
        first, last = (np.take_along_axis(x[moves], answers, 1) - x[moves] for x in (start, end))
        with np.errstate(divide="ignore", invalid="ignore"):
            crossing = first / (first - last)
        low = np.where(last > first, crossing, -np.inf).max(axis=1)
        high = np.where(last < first, crossing, np.inf).min(axis=1)
        tie_lost = (first == 0) & (np.arange(first.shape[1]) < answers)
        possible = ~((last == first) & ((first < 0) | tie_lost)).any(axis=1)
        right = possible[:, None] & (low[:, None] < alphas) & (alphas < high[:, None])
        importance, was_right = block.importance[rows[moves]], top[moves] == answers[:, 0]
        return np.where(alphas > 0, importance @ right - importance @ was_right, 0)

    change: Array = np.sum(problem.map(count, scale=4), axis=0)
    return change / (problem.importance[problem.answers >= 0].sum() or 1)


class _Search:
    def __init__(self, problem: Problem, rule: Rule, alpha: float | None, max_drop: float) -> None:
        self.problem, self.rule, self.alpha, self.max_drop = problem, rule, alpha, max_drop
        self.tried: dict[float, Point] = {}

    def best_at(self, beta: float) -> Point:
        if beta not in self.tried:
            beta = float(beta)
            tick()
            curve = self.rule.curve(self.problem, beta)
            found = best_share(curve) if self.alpha is None else (curve(self.alpha), self.alpha)
            self.tried[beta] = Point(*found, beta)
        return self.tried[beta]

    def keeps_accuracy(self, beta: float, alphas: Array) -> Array:
        return accuracy_change(self.problem, self.rule, beta, alphas) >= -self.max_drop - 1e-12

    def best_allowed_at(self, point: Point) -> Point:
        alphas = np.append(FINE_ALPHAS, point.alpha)
        allowed = self.keeps_accuracy(point.beta, alphas)
        if allowed[-1]:
            return point
        # The loss has one minimum in α, so the best allowed α is next to it on either side.
        below, above = (
            alphas[allowed & side] for side in (alphas < point.alpha, alphas > point.alpha)
        )
        curve = self.rule.curve(self.problem, point.beta)
        return min(Point(curve(a), float(a), point.beta) for a in (*below[-1:], *above[:1]))

    def best_allowed(self, betas: Sequence[float]) -> Point:
        """Accuracy is checked only where the loss could still beat the best allowed point."""
        best = Point(math.inf, 0.0, 1.0)
        for point in sorted(map(self.best_at, betas)):
            if point.loss >= best.loss:
                break
            best = min(best, self.best_allowed_at(point))
        return best

    def refine_beta(self) -> None:
        """Scan octaves around the temperature on thinned rows, then close in on all rows."""
        low, high = self.problem.beta_bounds
        temperature, scout = fit_beta(self.problem.thinned), self
        if not self.problem.is_small:
            # Thinned rows without an error say nothing of where β is.
            temperature = fit_beta(self.problem) if temperature == high else temperature
            scout = _Search(self.problem.thinned, self.rule, self.alpha, self.max_drop)
        octaves = np.unique(np.clip(temperature * 2.0 ** np.arange(-4, 7), low, high))
        # Of equal losses, the β nearest the temperature: a flat loss is no reason to move.
        centre = min(octaves, key=lambda b: (scout.best_at(b).loss, abs(math.log(b / temperature))))
        if scout is not self and self._closes_in(scout.close_in(centre)):
            return
        self.best_at(temperature)
        self.close_in(centre)

    def _closes_in(self, guess: float) -> bool:
        """From a good guess, a parabola finds β in four passes. False if it could not."""
        low, high = self.problem.beta_bounds
        if not low * 2 < guess < high / 2:
            return False
        left, middle, right = (self.best_at(guess * math.exp(x)).loss for x in (-_STEP, 0, _STEP))
        bend = left - 2 * middle + right
        if bend <= 0 or abs(right - left) > 3 * bend:
            return False
        self.best_at(guess * math.exp(_STEP * (left - right) / (2 * bend)))
        return True

    def close_in(self, centre: float) -> float:
        low, high = self.problem.beta_bounds
        for _ in range(40):
            ends = math.log(max(centre / 2, low)), math.log(min(centre * 2, high))
            before = min(self.tried.values()).loss
            found = minimise(lambda x: self.best_at(math.exp(x)).loss, *ends, 2e-3)
            centre = math.exp(found)
            at_edge = min(found - ends[0], ends[1] - found) < 0.01
            if not at_edge or self.best_at(centre).loss > before - 1e-7:
                break
        return centre


def search(
    problem: Problem, rule: Rule, alpha: float | None, beta: float | None, max_drop: float
) -> Point:
    """The best point. An α or β that is given stays fixed; a given α overrides the limit."""
    state = _Search(problem, rule, alpha, max_drop)
    if beta is None:
        state.refine_beta()
    else:
        state.best_at(beta)
    best = min(state.tried.values())
    if (
        best.alpha == 0
        or max_drop >= 1
        or state.keeps_accuracy(best.beta, np.array([best.alpha]))[0]
    ):
        return best
    if alpha is not None:
        warn(
            "accuracy-drop",
            f"With alpha={alpha:g}, accuracy falls by more than {max_drop:.2%} on these rows.",
        )
        return best
    if beta is not None:
        return state.best_allowed([beta])
    near = best.beta * 2 ** np.linspace(-1, 1, 9)
    allowed = state.best_allowed([*state.tried, *np.clip(near, *problem.beta_bounds)])
    # The limit makes the loss jagged in β, so the paper's grid is tried too, as far as it can win.
    for side in (PAPER_BETAS[best.beta > PAPER_BETAS][::-1], PAPER_BETAS[best.beta < PAPER_BETAS]):
        for point in map(state.best_at, side):
            if point.loss >= allowed.loss:
                break
            allowed = min(allowed, state.best_allowed_at(point))
    return allowed


def search_or_level(problem: Problem, rule: Rule, beta: float | None, max_drop: float) -> Point:
    """The best point within the limit, or the best of all if that is still better once levelled."""
    free = search(problem, rule, None, beta, 1)
    if accuracy_change(problem, rule, free.beta, np.array([free.alpha]))[0] >= -max_drop - 1e-12:
        return AllowedPoint(*free)

    def cost(block: Block) -> float:
        values = rule.apply(block.logits, free.alpha, free.beta)
        before = Logits(values) if rule.gives_logits else Probabilities(values)
        old, new = (block.at_target(p.probs()) for p in (before, levelled(before, block.logits)))
        return float(block.weights @ (safe_log(old) - safe_log(new)))

    free = free._replace(loss=free.loss + sum(problem.map(cost, scale=4)))
    return min(free, search(problem, rule, None, beta, max_drop))
