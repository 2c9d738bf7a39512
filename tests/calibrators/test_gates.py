"""The gates on α."""

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.special import softmax
from scipy.stats import entropy

from humanprior import make_calibrator
from tests import reference
from tests.helpers import simulate

RULES = ("mixture", "geometric", "product")


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("gate", ["entropy", "kl", "js"])
def test_each_gate_is_its_formula(rule, gate):
    world = simulate(25)
    prior, p = reference.smooth(world.prior), softmax(0.5 * world.logits, axis=1)
    row = prior[p.argmax(axis=1)]
    shares = {
        "entropy": entropy(p, axis=1) > 0.6,
        "kl": np.exp(-0.6 * entropy(p, row, axis=1)),
        "js": np.exp(-0.6 * jensenshannon(p, row, axis=1) ** 2),
    }[gate]
    settings = {
        "gate": gate,
        "rule": rule,
        "gamma": 0.6,
        "alpha": 0.4,
        "beta": 0.5,
        "max_accuracy_drop": 1,
    }
    fitted = make_calibrator("hpc-entropy-gate", prior=world.prior, **settings).fit(
        world.logits, world.labels
    )
    expected = [
        reference.correct(z[None], prior, 0.4 * s, 0.5, rule)[0]
        for z, s in zip(world.logits, shares, strict=True)
    ]
    np.testing.assert_allclose(fitted.predict_proba(world.logits), expected, atol=1e-9)
