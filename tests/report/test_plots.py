"""The one-line pictures."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure

from humanprior import CalibrationWarning, Prior, Temperature, plot_prior, plot_reliability


def test_the_curves_are_the_weighted_shares_at_each_confidence():
    inputs = {"probs": [[0.9, 0.1]] * 12, "labels": [0, 1] * 6, "sample_weight": [3, 1] * 6}
    calibrator = Temperature().fit([[np.log(9), 0.0]] * 100, [0, 0, 0, 1] * 25)
    ax = Figure().subplots()
    assert plot_reliability(**inputs, calibrator=calibrator, ax=ax) is ax
    _, raw, calibrated = (line.get_xydata() for line in ax.lines)
    np.testing.assert_allclose([raw, calibrated], [[[0.9, 0.75]], [[0.75, 0.75]]], atol=0.01)
    ax = plot_reliability(**inputs, votes=[[3, 2]] * 12, ax=Figure().subplots())
    np.testing.assert_allclose(ax.lines[1].get_xydata(), [[0.9, 0.6]])


def test_too_few_rows_give_a_warning():
    with pytest.warns(CalibrationWarning, match="Give more rows"):
        plot_reliability([[3.0, 0.0]], [0], ax=Figure().subplots())


def test_class_names_stay_text():
    names = [r"$\nonsense{$", "$5 to $10"]
    ax = plot_prior(Prior([[0.9, 0.1], [0.2, 0.8]], names), ax=Figure().subplots())
    ax.figure.savefig(io.BytesIO(), format="png")
    for labels in (ax.get_xticklabels(), ax.get_yticklabels()):
        assert [(x.get_text(), x.get_parse_math()) for x in labels] == [(n, False) for n in names]


def test_many_classes_show_the_most_confused():
    matrix = np.eye(300)
    matrix[250, [250, 70]] = 0.6, 0.4
    ax = plot_prior(Prior(matrix).top_k(2), ax=Figure().subplots())
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert (len(names), names[:2]) == (20, ["250", "70"])
    assert ax.images[0].get_array()[0, 1] == pytest.approx(40)
