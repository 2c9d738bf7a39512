"""Row weights and a stated class mix."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from humanprior import CalibrationWarning, ConformalSets, InputError, Temperature, evaluate
from humanprior.crowd.intake import make_sample
from tests.helpers import simulate

WORLD, NAMES = simulate(200), list("abcde")
COUNTS = np.random.default_rng(0).integers(0, 4, 200)
WEIGHTS = np.random.default_rng(0).random(200)
MIX = dict(zip(NAMES, [0.5, 0.2, 0.2, 0.1, 0], strict=True))


@pytest.mark.filterwarnings("ignore:.*have no votes")
@pytest.mark.parametrize("logits", [WORLD.logits, np.sign(WORLD.logits)], ids=["apart", "tied"])
def test_whole_weights_are_repeated_rows(logits):
    rows, votes = np.repeat(np.arange(200), COUNTS), WORLD.votes * (WEIGHTS > 0.1)[:, None]
    expected = evaluate(logits[rows], WORLD.labels[rows], votes=votes[rows])
    found = evaluate(logits, WORLD.labels, votes=votes, sample_weight=COUNTS)
    assert found == pytest.approx(expected | {"rows": np.count_nonzero(COUNTS)})


def test_score_and_coverage_are_weighted():
    rows, fitted = np.repeat(np.arange(200), COUNTS), Temperature().fit(WORLD.logits, WORLD.labels)
    assert fitted.score(WORLD.logits, WORLD.labels, sample_weight=COUNTS) == pytest.approx(
        fitted.score(WORLD.logits[rows], WORLD.labels[rows])
    )
    sets = ConformalSets().conformalize(WORLD.logits, WORLD.labels)
    found = sets.summary(make_sample(WORLD.logits, WORLD.labels, sample_weight=COUNTS))
    assert found == pytest.approx(sets.summary(make_sample(WORLD.logits[rows], WORLD.labels[rows])))


def test_against_scikit_learn_at_any_scale():
    found = evaluate(WORLD.logits, WORLD.labels, sample_weight=WEIGHTS)
    for name, metric, predicted in [
        ("nll", metrics.log_loss, WORLD.probs),
        ("brier", metrics.brier_score_loss, WORLD.probs),
        ("accuracy", metrics.accuracy_score, WORLD.probs.argmax(axis=1)),
    ]:
        assert found[name] == pytest.approx(metric(WORLD.labels, predicted, sample_weight=WEIGHTS))
    assert evaluate(WORLD.logits, WORLD.labels, sample_weight=WEIGHTS / 1e6) == pytest.approx(found)


def test_a_uniform_mix_gives_balanced_accuracy():
    expected = metrics.balanced_accuracy_score(WORLD.labels, WORLD.logits.argmax(axis=1))
    found = evaluate(WORLD.logits, WORLD.labels, class_mix="uniform")
    assert found["accuracy"] == pytest.approx(expected)


@pytest.mark.parametrize("target", ["labels", "votes"])
def test_the_rows_get_the_stated_mix(target):
    given = {target: getattr(WORLD, target), "class_mix": dict(reversed(MIX.items()))}
    sample = make_sample(WORLD.logits, **given, classes=NAMES, sample_weight=WEIGHTS)
    shares = np.bincount(sample.true_classes(), sample.weights, 5) / WEIGHTS.sum()
    np.testing.assert_allclose(shares, list(MIX.values()))


def test_a_class_without_rows_is_named():
    with pytest.warns(CalibrationWarning, match=r"20.0% to classes that have no row \(4\)"):
        evaluate(WORLD.logits, WORLD.labels.clip(max=3), class_mix="uniform")


@pytest.mark.parametrize(
    "given",
    [
        *({"sample_weight": w} for w in (-WEIGHTS, 0 * WEIGHTS, WEIGHTS * np.nan, WEIGHTS[1:], 2)),
        *({"class_mix": mix} for mix in ("even", [1, 2], {"a": 1}, MIX | {"z": 1}, [0] * 5)),
    ],
)
def test_bad_weights_are_refused(given):
    with pytest.raises(InputError, match=next(iter(given))):
        evaluate(WORLD.logits, WORLD.labels, classes=NAMES, **given)


@pytest.mark.parametrize(
    ("option", "given"),
    [
        ("--sample-weight weights.csv", {"sample_weight": WEIGHTS}),
        ("--sample-weight weights.npy", {"sample_weight": WEIGHTS}),
        ("--sample-weight labels.csv::copies", {"sample_weight": COUNTS}),
        ("--class-mix uniform", {"class_mix": "uniform"}),
        *(
            (f"--class-mix {name}", {"class_mix": MIX})
            for name in ("mix.csv", "bare.csv", "wide.csv", "mix.json", "mix.npy")
        ),
    ],
)
def test_the_command_reads_them(option, given, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids = pd.Index([f"item{i}" for i in range(200)], name="id")
    pd.DataFrame(WORLD.logits, ids, NAMES).to_csv("logits.csv")
    labels = np.array(NAMES)[WORLD.labels]
    pd.DataFrame({"label": labels, "copies": COUNTS}, ids)[::-1].to_csv("labels.csv")
    pd.DataFrame({"importance": WEIGHTS}, ids)[::-1].to_csv("weights.csv")
    mix = pd.Series(MIX, name="share").rename_axis("class")[::-1]
    mix.to_csv("mix.csv")
    mix.to_csv("bare.csv", header=False)
    mix.to_frame().T.to_csv("wide.csv", index=False)
    mix.to_json("mix.json")
    np.save("mix.npy", list(MIX.values()))
    np.save("weights.npy", WEIGHTS)
    found = json.loads(cli(f"evaluate --logits logits.csv --labels labels.csv {option} --json"))
    assert found == pytest.approx(evaluate(WORLD.logits, labels, classes=NAMES, **given))
