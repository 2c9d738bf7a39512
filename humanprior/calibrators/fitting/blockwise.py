"""A loss and its gradient as a sum over blocks of rows, which fit the cache and use all cores."""

from collections.abc import Callable, Iterable

from humanprior.calibrators.fitting.folds import MAX_CELLS
from humanprior.calibrators.fitting.objective import Weights
from humanprior.calibrators.fitting.problem import Block, Problem
from humanprior.core.blocks import map_threads

LossAndGradient = Callable[[Weights], tuple[float, Weights]]


def _added(parts: Iterable[tuple[float, Weights]]) -> tuple[float, Weights]:
    total, gradients = 0.0, Weights()
    for loss, part in parts:
        total += loss
        gradients = {name: gradients.get(name, 0) + values for name, values in part.items()}
    return total, gradients


def summed_over_blocks(
    problem: Problem, prepared: Callable[[Block], LossAndGradient]
) -> LossAndGradient:
    """What `prepared` computes is kept if memory allows, and otherwise computed in each pass."""
    if problem.logits.shape[0] * problem.logits.shape[1] > MAX_CELLS:
        return lambda weights: _added(problem.each(lambda block: prepared(block)(weights)))
    kept = problem.map(prepared, scale=3)
    return lambda weights: _added(map_threads(lambda part: part(weights), kept))
