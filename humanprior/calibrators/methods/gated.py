"""The paper's gates, which turn α down for some rows."""

from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np

from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.fitting.rules import RULES, Rule
from humanprior.calibrators.fitting.search import Point
from humanprior.calibrators.methods.hpc import HPC
from humanprior.core.errors import unknown
from humanprior.core.numerics import row_sum, safe_log
from humanprior.core.types import Array
from humanprior.data.checks import check_number
from humanprior.priors.prior import Prior

# The paper's values, and 0, which leaves α as it is.
GAMMAS = (0.0, 0.1, 0.5, 1.0, 2.0, 5.0)


def _kl(first: Array, second: Array) -> Array:
    return np.maximum(row_sum(first * (safe_log(first) - safe_log(second))), 0.0)


def _entropy_gate(prior: Prior, gamma: float, probs: Array, top: Array) -> Array:
    # An entropy that rounds to 0 is still above a γ of 0.
    return (-row_sum(probs * safe_log(probs)) > (gamma or -1.0)).astype(probs.dtype)


def _kl_gate(prior: Prior, gamma: float, probs: Array, top: Array) -> Array:
    return np.exp(-gamma * _kl(probs, prior.row_of(top, probs.dtype)))


def _js_gate(prior: Prior, gamma: float, probs: Array, top: Array) -> Array:
    row = prior.row_of(top, probs.dtype)
    middle = (probs + row) / 2
    return np.exp(-gamma * (_kl(probs, middle) + _kl(row, middle)) / 2)


_GATES = {"entropy": _entropy_gate, "kl": _kl_gate, "js": _js_gate}


@dataclass(repr=False, eq=False)
class GatedHPC(HPC):
    """`HPC` with α·1[H(p) > γ], or with α·exp(−γ·D(p, C[ŷ])).

    Parameters
    ----------
    gate : "entropy", or "kl" or "js" for the divergence D of the disagreement gate
    gamma : γ, or None to take the best of the paper's grid on the calibration rows
    others : as for `HPC`

    Attributes
    ----------
    gamma_, alpha_, beta_, prior_
    """

    stored_as = "gated-hpc"

    _: KW_ONLY
    gate: str = "entropy"
    gamma: float | None = None

    @property
    def method_name(self) -> str:
        return "hpc-entropy-gate" if self.gate == "entropy" else "hpc-disagreement-gate"

    def check_settings(self) -> None:
        super().check_settings()
        if self.gate not in tuple(_GATES):
            raise unknown("gate", self.gate, _GATES)
        if self.gamma is not None:
            check_number("gamma", self.gamma, 0)

    def _rule_with(self, gamma: float) -> Rule:
        return RULES[self.rule](self.prior_, partial(_GATES[self.gate], self.prior_, gamma))

    def fitted_rule(self) -> Rule:
        return self._rule_with(self.gamma_)

    def _search(self, problem: Problem, beta: float | None) -> Point:
        best, self.gamma_ = min(
            (self.search_with(self._rule_with(gamma), problem, beta), gamma)
            for gamma in (GAMMAS if self.gamma is None else [float(self.gamma)])
        )
        return best
