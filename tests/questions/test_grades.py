"""With ordered classes, a near miss counts for less."""

import krippendorff
import numpy as np
import onnxruntime
import pytest
from scipy.special import expit, softmax

import humanprior
from humanprior import InputError

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")

CUTS = np.array([-2.0, -0.5, 0.5, 2.5])


def world(n, seed=0):
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 3, (n, 5))
    expected = softmax(logits, axis=1) @ np.linspace(-1, 1, 5)
    chances = np.diff(expit(CUTS - 3 * expected[:, None]), prepend=0, append=1)
    return logits, rng.multinomial(3, chances)


def test_the_ordered_logit_finds_its_slope_and_cuts():
    logits, votes = world(6000)
    fit = humanprior.make_calibrator("ordered-logit").fit(logits, votes=votes, ordered=True)
    assert fit.slope_ == pytest.approx(3, abs=0.1)
    np.testing.assert_allclose(fit.cuts_, CUTS, atol=0.08)


def test_auto_gains_from_the_order_on_few_rows():
    (logits, votes), (new, new_votes) = world(50), world(2000, 1)
    plain, ordered = (humanprior.Auto().fit(logits, votes=votes, ordered=x) for x in (False, True))
    assert "ordered-logit" not in plain.losses_
    assert ordered.score(new, votes=new_votes) > plain.score(new, votes=new_votes) + 0.02


@pytest.mark.parametrize("seed", range(3))
def test_ordinal_alpha_agrees_with_the_krippendorff_package(seed):
    votes = world(80, seed)[1] + world(80, seed)[1][::-1] * (np.arange(80) % 4 == 0)[:, None]
    votes[:5] = np.eye(5)
    found = humanprior.consensus(votes=votes, ordered=True).agreement
    wanted = krippendorff.alpha(value_counts=votes, level_of_measurement="ordinal")
    assert found.alpha == pytest.approx(wanted)
    assert found.low < wanted < found.high


def test_summeval_has_its_known_alpha(mirror):
    import pandas as pd

    answers = pd.read_csv(mirror / "judges/summeval/answers.csv")
    counts = pd.crosstab(answers["item"] + answers["question"], answers["answer"]).to_numpy()
    found = humanprior.consensus(votes=counts, ordered=True).agreement
    assert found.alpha == pytest.approx(0.695, abs=5e-4)


def test_the_ranked_probability_score_and_the_grade_error():
    probs, votes = [[0.2, 0.3, 0.5]] * 2, [[1, 0, 1], [0, 0, 2]]
    found = humanprior.evaluate(probs=probs, votes=votes, ordered=True, intervals=True)
    lowest, highest = (0.8**2 + 0.5**2) / 2, (0.2**2 + 0.5**2) / 2
    assert found["rps_human"] == pytest.approx((lowest + 3 * highest) / 4)
    assert found["grade_error_human"] == pytest.approx((0.3 + 0.7) / 2)
    assert found["rps_human_low"] == pytest.approx(highest)


@pytest.mark.parametrize("settings", [{}, {"score": "aps"}, {"per_class": True}])
def test_sets_have_no_holes_and_keep_their_coverage(settings, tmp_path):
    (logits, votes), (new, new_votes) = world(1500), world(3000, 1)
    sets = humanprior.ConformalSets(coverage=0.8, randomised=False, **settings)
    sets.conformalize(logits, votes=votes, ordered=True).save(tmp_path / "sets.hpc")
    found = humanprior.load(tmp_path / "sets.hpc").predict_sets(new)
    assert (np.diff(found.astype(int), prepend=0).clip(0).sum(axis=1) == 1).all()
    assert 0.77 < (found * new_votes).sum() / new_votes.sum() < (0.87 if not settings else 1)
    humanprior.export_onnx(sets, tmp_path / "sets.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "sets.onnx")
    assert np.mean(session.run(["sets"], {"logits": np.float32(new)})[0] == found) > 0.999


def test_an_order_that_nothing_gives_is_asked_for():
    words = ["low", "mid", "high"] * 10
    with pytest.raises(InputError, match="does not show the order"):
        humanprior.evaluate(verdicts=words, labels=words, ordered=True)
    with pytest.raises(InputError, match="not in order"):
        humanprior.evaluate(np.eye(3) - 2, ["1", "2", "10"], classes=[1, 10, 2], ordered=True)
