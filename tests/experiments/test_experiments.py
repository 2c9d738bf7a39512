import ast
import re

import numpy as np
import pytest

from humanprior.crowd.intake import make_sample
from humanprior.data.sample import Sample
from humanprior.paper import claims
from humanprior.paper.measures import Measured
from humanprior.paper.theory import lemmas
from humanprior.priors.prior import Prior
from humanprior.study.experiments.shift import Shifted, shift_results
from humanprior.study.settings import Tuning
from humanprior.study.study import Study
from humanprior.study.tuning import Tuned, plan, tune
from tests import reference
from tests.experiments.small_study import make_splits


@pytest.mark.parametrize(
    ("rule", "ours", "paper", "expected"),
    [
        ("gain", Measured(0.19, 0.1, 0.3), 0.2, (True, True)),
        ("gain", Measured(0.05, 0.01, 0.1), 0.2, (False, True)),
        ("gain", Measured(0.5, -0.01, 0.9), 0.2, (False, False)),
        ("gain", Measured(0.01, 0.001, 0.02), None, (True, True)),
        ("at_most", Measured(0.15), 0.1, (False, True)),
        ("at_most", Measured(0.25), 0.1, (False, False)),
        ("about", Measured(0.042), 0.31, (False, False)),
        ("about", Measured(0.3), 0.31, (True, True)),
        ("every_rule", Measured(1 / 3), None, (False, True)),
    ],
)
def test_verdict_rules(rule, ours, paper, expected):
    assert claims.RULES[rule][0](ours, paper) == expected


def test_lemmas_hold_where_algebra_says_and_a_counter_example_checks_by_hand():
    found = lemmas().set_index(["statement", "rule"])
    for statement, rule in {
        "Eq. 4": "geometric",
        "Theorem 5": "geometric",
        "Theorem 6": "mixture",
        "Lemma 2": "mixture",
    }.items():
        assert found.loc[statement].query("failures == 0").index.tolist() == [rule]
    text = found.loc[("Top-1 condition", "mixture"), "counter_example"]
    prior, alpha, p = (
        np.array(ast.literal_eval(x))
        for x in re.match(r"C = (.*), α = (.*), p = (.*):", text).groups()
    )
    top = p.argmax()
    assert p[top] - np.sort(p)[-2] > alpha * (1 - prior[top, top])
    assert reference.correct(np.log(p)[None], prior, alpha, 1).argmax() != top


def test_shift_aware_hpc_sees_no_scored_row_and_no_scored_corruption(data, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    splits, rng = make_splits(data.labels, [0], 0.5, 0.3), np.random.default_rng(0)
    methods = {"temperature": {"method": "temperature", "target": "both"}, "hpc": {"method": "hpc"}}
    tuning = Tuning(smoothing=0.01, max_accuracy_drop=0.02, methods=methods)
    study = Study(
        "test",
        {"m": make_sample(data.logits, data.labels, votes=data.votes)},
        splits,
        "votes",
        {"p": {0: Prior(data.prior)}},
        "p",
        Sample(data.logits, data.labels),
    )
    variants, _ = plan(study, tuning)
    tuned = Tuned(study, {v.label: v for v in variants}, {}, tune(study, variants))
    # Corruption adds noise to the logits, and shows in a feature.
    outputs = {
        key: (data.logits + rng.normal(0, noise, (600, 5)), rng.normal(noise, 1, (600, 1)))
        for key, noise in {"test": 0, "fit0": 8, "fog-5": 8}.items()
    }

    def run():
        result, fitted = shift_results(
            tuned,
            Shifted("m", "regenerated", ["fit0", "fog-5"], np.arange(600), outputs.get),
            1,
            0.9,
        )
        return result.shift.query("severity == 5").set_index("method"), (
            fitted[0].damaged.weights_,
            fitted[0].detector_,
        )

    scores, weights = run()
    assert scores.loc["hpc-shift-aware", "nll_human"] < 0.9 * scores.loc["hpc", "nll_human"]
    assert set(scores["rows"]) == {300}
    outputs["fog-5"][0][:] *= 2
    for key in ("test", "fit0"):
        outputs[key][0][splits[0].scored] *= 3
    np.testing.assert_equal(run()[1], weights)
