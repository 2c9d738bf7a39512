import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from humanprior.core import optimiser
from humanprior.core.optimiser import minimise

START, UNITS = np.array([-1.2, 1.0]), np.array([0.03, 0.07])


def valley(x):
    """The constant makes each step's gain a tiny share of the loss, as in a sum over many rows."""
    return 1e5 + rosen(x), rosen_der(x)


def test_a_flat_valley_is_followed_to_its_end():
    found = minimise(valley, START, UNITS, gradient_tolerance=1e-5)
    assert found.point == pytest.approx([1, 1], abs=1e-2)
    assert not found.cut_short


def test_bounds_are_in_the_values_own_scale():
    bounds = np.array([-np.inf, -np.inf]), np.array([0.5, np.inf])
    point = minimise(valley, START, UNITS, gradient_tolerance=1e-5, bounds=bounds).point
    assert point[0] <= 0.5
    assert point == pytest.approx([0.5, 0.25], abs=1e-3)


def test_a_search_that_runs_out_of_steps_says_so(monkeypatch):
    monkeypatch.setattr(optimiser, "MAX_STEPS", 3)
    assert minimise(valley, START, UNITS, gradient_tolerance=1e-5).cut_short
