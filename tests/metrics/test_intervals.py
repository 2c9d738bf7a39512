"""Intervals, and the raw model beside the calibrated one."""

import json

import numpy as np
import pytest

from humanprior import InputError, Temperature, evaluate, load
from humanprior.crowd.intake import make_sample
from humanprior.metrics.evaluation import figures_of


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    monkeypatch.setattr("humanprior.metrics.intervals.RESAMPLES", 300)


def test_a_weighted_interval_matches_the_normal_approximation(data):
    right = data.logits.argmax(axis=1) == data.labels
    weights = np.random.default_rng(0).exponential(size=len(right)) * np.where(right, 1, 3)
    found = evaluate(data.logits, data.labels, sample_weight=weights, intervals=True)
    mean = np.average(right, weights=weights)
    half = 1.96 * np.linalg.norm(weights * (right - mean)) / weights.sum()
    ends = found["accuracy_low"], found["accuracy_high"]
    assert ends == pytest.approx((mean - half, mean + half), abs=0.25 * half)


def test_the_seed_decides_the_interval_and_nothing_else(data):
    first, again, other = (
        evaluate(data.logits, data.labels, intervals=True, seed=seed) for seed in (0, 0, 1)
    )
    assert first == again != other
    plain = {name: value for name, value in other.items() if not name.endswith(("_low", "_high"))}
    assert plain == evaluate(data.logits, data.labels)


def test_copies_of_an_item_do_not_narrow_the_interval(data):
    rows = np.repeat(np.arange(100), 4)
    copies = make_sample(data.logits[rows], data.labels[rows], groups=rows)
    once = evaluate(data.logits[:100], data.labels[:100], intervals=True)
    found = figures_of(copies, None, None, intervals=True, seed=0)
    assert found["nll_high"] - found["nll_low"] == pytest.approx(
        once["nll_high"] - once["nll_low"], rel=0.2
    )


@pytest.mark.usefixtures("on_seen_rows")
def test_the_raw_figures_are_those_without_a_calibrator(data):
    probs = np.where(data.probs < 0.01, 0, data.probs)
    inputs = {"probs": probs / probs.sum(axis=1, keepdims=True), "labels": data.labels}
    calibrator = Temperature().fit(data.logits, data.labels)
    found, raw = (
        evaluate(**inputs, calibrator=calibrator, raw=True, intervals=True),
        evaluate(**inputs),
    )
    assert found["raw_floored"] == raw["floored"] > 0
    assert found["raw_nll"] == raw["nll"]
    assert found["change_nll"] == evaluate(**inputs, calibrator=calibrator)["nll"] - raw["nll"]
    # Temperature keeps every prediction, so paired draws show no change.
    assert found["change_accuracy_low"] == found["change_accuracy_high"] == 0
    with pytest.raises(InputError, match="there is none"):
        evaluate(**inputs, raw=True)


@pytest.mark.usefixtures("on_seen_rows")
def test_the_command_gives_the_same_figures(cli, files, data):
    cli("fit --logits logits.npy --labels labels.npy --method temperature --out t.hpc")
    line = "evaluate --calibrator t.hpc --probs probs.npy --labels labels.npy --raw --intervals"
    found = evaluate(
        probs=data.probs, labels=data.labels, calibrator=load("t.hpc"), raw=True, intervals=True
    )
    assert json.loads(cli(line + " --json")) == pytest.approx(found)
    heading, *rows = cli(line).splitlines()
    assert heading.split() == ["raw", "calibrated", "change"]
    nll = next(row for row in rows if row.startswith("nll "))
    assert nll.split()[1:3] == [f"{found['raw_nll']:.4f}", f"[{found['raw_nll_low']:.4f},"]
