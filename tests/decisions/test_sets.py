import json

import numpy as np
import pytest
from mapie.classification import SplitConformalClassifier
from sklearn.base import BaseEstimator, ClassifierMixin

import humanprior
from humanprior import HPC, CalibrationWarning, ConformalSets, InputError
from humanprior.core.findings import quietly
from humanprior.decisions import set_scores
from humanprior.decisions.sets import SCORES, conformal_rank, pair_similarities
from tests import reference
from tests.helpers import simulate


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("target", ["labels", "votes"])
@pytest.mark.parametrize("coverage", [0.9, 0.95])
def test_mean_coverage_is_the_request(data, score, target, coverage):
    calibrator = HPC().fit(data.logits, votes=data.votes)
    covered = []
    for seed in range(1, 41):
        world = simulate(2000, seed=seed)
        sets = ConformalSets(calibrator, coverage=coverage, score=score, target=target, seed=seed)
        sets.conformalize(world.logits[:1000], world.labels[:1000], votes=world.votes[:1000])
        truth = reference.shares(world.votes) if target == "votes" else np.eye(5)[world.labels]
        covered.append((sets.predict_sets(world.logits[1000:]) * truth[1000:]).sum(axis=1).mean())
    assert np.mean(covered) == pytest.approx(coverage, abs=0.005)


class Passthrough(ClassifierMixin, BaseEstimator):
    def fit(self, probs, labels):
        self.classes_, self.n_features_in_ = np.arange(probs.shape[1]), probs.shape[1]
        return self

    def predict_proba(self, probs):
        return np.asarray(probs)

    def predict(self, probs):
        return np.argmax(probs, axis=1)


def mapie_sets(first, second, score, **options):
    model = Passthrough().fit(first.probs, first.labels)
    mapie = SplitConformalClassifier(
        model, confidence_level=0.9, conformity_score=score, random_state=0
    )
    mapie.conformalize(first.probs, first.labels)
    return mapie.predict_set(second.probs, conformity_score_params=options)[1][:, :, 0]


def test_lac_sets_equal_mapie_s():
    first, second = simulate(1000, seed=1, spread=3), simulate(2000, seed=2, spread=3)
    ours = ConformalSets().conformalize(first.logits, first.labels)
    theirs, ranked = (
        mapie_sets(first, second, "lac"),
        np.sort(1 - first.probs[np.arange(1000), first.labels]),
    )
    assert ours.threshold_ == pytest.approx(ranked[900])
    assert (ours.predict_sets(second.logits) <= theirs).all()
    # MAPIE's quantile can fall one rank above ceil((n + 1)·coverage).
    assert (theirs <= (1 - second.probs <= ranked[901] + 1e-8)).all()


def test_aps_sets_agree_with_mapie_s():
    first, second = (simulate(4000, 8, seed, beta=1, spread=1) for seed in (1, 2))
    ours = (
        ConformalSets(score="aps")
        .conformalize(first.logits, first.labels)
        .predict_sets(second.logits)
    )
    theirs = mapie_sets(first, second, "aps", include_last_label="randomized")
    assert ours.sum(axis=1).mean() == pytest.approx(theirs.sum(axis=1).mean(), rel=0.02)
    assert np.abs(ours.sum(axis=1) - theirs.sum(axis=1)).max() <= 1


@pytest.mark.parametrize(
    ("n", "coverage", "rank"),
    [(99, 0.07, 7), (24, 0.56, 14), (9, 0.9, 9), (19, 0.95, 19), (100, 0.9, 91)],
)
def test_the_rank_is_exact(n, coverage, rank):
    assert conformal_rank(n, coverage) == rank


def test_too_few_rows_give_full_sets_and_a_warning(data, tmp_path):
    with pytest.warns(CalibrationWarning, match="8 rows are too few"):
        ConformalSets().conformalize(data.logits[:8], data.labels[:8]).save(tmp_path / "sets")
    assert humanprior.load(tmp_path / "sets").predict_sets(data.logits).all()
    assert ConformalSets().conformalize(data.logits[:9], data.labels[:9]).threshold_ < 1


def test_aps_and_raps_by_hand_with_ties_and_one_hot_rows():
    probs, half = np.array([[0.25, 0.5, 0.25], [0, 1, 0]]), np.full((2, 1), 0.5)
    np.testing.assert_allclose(set_scores.aps(probs, half), [[0.625, 0.25, 0.875], [1, 0.5, 1]])
    np.testing.assert_allclose(
        set_scores.raps(probs, half, 0.1, 1) - set_scores.aps(probs, half), [[0.1, 0, 0.2]] * 2
    )


@pytest.mark.parametrize("row", [[1.0, 0, 0, 0], [0.25] * 4])
def test_aps_covers_when_all_rows_are_one_hot_or_tied(row):
    labels = np.random.default_rng(0).choice(4, 8000, p=row)
    probs = np.tile(row, (4000, 1))
    with quietly():
        sets = ConformalSets(score="aps").conformalize(probs=probs, labels=labels[:4000])
    assert sets.predict_sets(probs=probs)[np.arange(4000), labels[4000:]].mean() >= 0.9


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("per_class", [False, True])
def test_a_set_always_holds_the_top_class(data, score, per_class):
    sets = ConformalSets(coverage=0.5, score=score, prior=data.prior, per_class=per_class)
    found = sets.conformalize(data.logits, data.labels).predict_sets(data.logits)
    assert found[np.arange(600), data.logits.argmax(axis=1)].all()


def test_the_prior_score_refuses_a_prior_from_the_same_rows(data):
    sets = ConformalSets(score="prior", prior=humanprior.human_prior(data.votes))
    with pytest.raises(InputError, match="seen-rows"):
        sets.conformalize(data.logits, votes=data.votes)


def test_rows_sent_one_at_a_time_are_covered_too():
    first, second = simulate(3000, seed=1, beta=1), simulate(1500, seed=2, beta=1)
    sets = ConformalSets(score="aps").conformalize(first.logits, first.labels)
    hits = [
        sets.predict_sets(z[None])[0, y] for z, y in zip(second.logits, second.labels, strict=True)
    ]
    assert np.mean(hits) == pytest.approx(0.9, abs=0.03)


def test_the_prior_score_gives_more_coherent_sets(data):
    similar = data.prior + data.prior.T
    coherence = {}
    for score in ("lac", "prior"):
        sets = ConformalSets(score=score, prior=data.prior, coverage=0.95).conformalize(
            data.logits, data.labels
        )
        coherence[score] = pair_similarities(sets.predict_sets(data.logits), similar).mean()
    assert coherence["prior"] > coherence["lac"]
    assert pair_similarities(
        np.array([[1, 1, 1, 0, 0], [1, 0, 0, 0, 0]]), similar
    ) == pytest.approx([0.2])
    with pytest.raises(InputError, match="needs a prior"):
        ConformalSets(score="prior").conformalize(data.logits, data.labels)


def test_from_the_command_line(cli, files, data):
    cli("fit --logits logits.npy --votes votes.npy --method hpc --out model.hpc")
    cli(
        "conformalize --calibrator model.hpc --logits logits.npy --labels labels.npy --coverage "
        "0.95 --out sets.hpc --accept seen-rows",
        warning="fitted on some or all of these rows",
    )
    cli("apply sets.hpc --logits logits.npy --out out.npy")
    sets = np.load("out.sets.npy")
    assert sets[np.arange(600), data.labels].sum() == 571
    printed = json.loads(
        cli(
            "evaluate --calibrator sets.hpc --logits logits.npy --labels labels.npy --json "
            "--accept seen-rows",
            warning="flatter",
        )
    )
    assert (printed["coverage"], printed["set_size"]) == pytest.approx(
        (571 / 600, sets.sum() / 600)
    )
