"""The crowd model's mathematics against plain formulas, and its promises on simulated crowds."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import dirichlet_multinomial, multinomial

from humanprior.core.blocks import join
from humanprior.crowd import fitting
from humanprior.crowd.budget import share_right
from humanprior.crowd.crowd import fitted_crowd, probs_and_priority
from humanprior.crowd.items import items_of
from humanprior.crowd.model import SKILL_ANSWERS, TABLE_ANSWERS, Tables
from humanprior.crowd.panel import Panel
from humanprior.crowd.posterior import ItemBlock
from humanprior.crowd.scores import ScoreModel
from humanprior.data.sample import no_scores
from humanprior.data.targets import Answers

N, K = 30, 4
ITEMS, UNKNOWN = np.arange(N), np.full(N, -1)
PAIRS = np.indices((K, K))


def toy(named=True):
    rng = np.random.default_rng(0)
    item, who = np.nonzero(rng.random((N, 5)) < 0.6)
    said = rng.integers(K, size=len(item))
    panel = Panel.of(Answers((N, K), item, said, np.ones(len(item)), who if named else None))
    states = rng.dirichlet([1] * 2 * K, N).reshape(N, 2, K)
    return Tables.of(panel, ITEMS, states), states, rng.dirichlet([1] * K, N)


def world(n=1000, k=K, each=5):
    """Twenty annotators, from nearly random to good, and classes of unequal size."""
    rng = np.random.default_rng(1)
    truth, item = rng.choice(k, n, p=softmax(np.linspace(0, 1, k))), np.arange(n).repeat(each)
    who = np.argsort(rng.random((n, 20)), axis=1)[:, :each].ravel()
    is_careful = rng.random(len(item)) < np.linspace(0.1, 0.9, 20)[who]
    said = np.where(is_careful, truth[item], rng.integers(k, size=len(item)))
    return Answers((n, k), item, said, np.ones(len(item)), who), truth


def scores(truth, signal):
    return np.random.default_rng(2).normal(size=(len(truth), K)) + signal * np.eye(K)[truth]


def test_an_answer_is_judged_by_its_annotators_other_answers():
    tables, states, _ = toy()
    panel = tables.panel
    found = tables.chances(np.arange(len(panel.item)))
    for entry, (who, label) in enumerate(zip(panel.who, panel.label, strict=True)):
        others = np.setdiff1d(np.flatnonzero(panel.who == who), entry)
        theirs, said = states[panel.item[others]], panel.label[others]
        right = theirs.sum(axis=1)[np.arange(len(said)), said].sum()
        skill = (right + SKILL_ANSWERS * tables.skill) / (len(said) + SKILL_ANSWERS)
        usual = (skill * np.eye(K) + (1 - skill) * tables.mistakes(*PAIRS))[:, label]
        alike = theirs[said == label].sum(axis=0) + TABLE_ANSWERS * usual
        assert found[entry] == pytest.approx(alike / (theirs.sum(0) + TABLE_ANSWERS), rel=1e-4)


def test_the_crowds_confusions_hold_for_answers_that_nobody_gave():
    rng, k = np.random.default_rng(0), 9
    said, states = rng.integers(3, size=N), rng.dirichlet([1] * 2 * k, N).reshape(N, 2, k)
    tables = Tables.of(Panel.of(Answers((N, k), ITEMS, said, np.ones(N))), ITEMS, states)
    pairs, belief = np.indices((k, k)), rng.dirichlet([1] * k, 5)
    wrong = (states.sum(axis=1).T @ np.eye(k)[said] + 1) * (1 - np.eye(k))
    assert tables.mistakes(*pairs) == pytest.approx(wrong / wrong.sum(1, keepdims=True), rel=1e-4)
    confusions = tables.confusions(*pairs)
    assert confusions.sum(axis=1) == pytest.approx(1, rel=1e-4)
    assert tables.expected(belief, 2) == pytest.approx(belief @ confusions**2, rel=1e-4)


def test_an_items_states_and_held_out_answers_follow_from_bayes_rule():
    tables, _, prior = toy()
    block = ItemBlock(tables, ITEMS, UNKNOWN)
    for item in ITEMS:
        chances, before = block.chances[block.item == item], np.outer(tables.kinds, prior[item])
        joint = before * chances.prod(axis=0)
        assert block.states(prior)[item] == pytest.approx(joint / joint.sum(), abs=1e-5)
        rests = [(before * np.delete(chances, x, 0).prod(0)).sum() for x in range(len(chances))]
        wanted = np.log(joint.sum() / np.array(rests)).sum()
        assert block.held_out(prior)[item] == pytest.approx(wanted, abs=1e-4)


def test_next_votes_disagreement_and_priority_follow_from_the_dirichlet():
    tables, _, prior = toy(named=False)
    block = ItemBlock(tables, ITEMS, UNKNOWN)
    posterior, counts = block.states(prior).sum(axis=1), block.counts()
    found = items_of(block, prior, posterior, strength=2)
    alphas = 2 * tables.confusions(*PAIRS) + counts[:, None]
    total = alphas.sum(axis=2, keepdims=True)
    with_answer = posterior[:, :, None] * alphas / total
    next_votes = with_answer.sum(axis=1)
    assert found.next_votes == pytest.approx(next_votes, abs=1e-4)
    agree = (with_answer * (alphas + 1) / (total + 1)).sum(axis=(1, 2))
    assert found.disagreement == pytest.approx(1 - agree, abs=1e-4)
    gain = (with_answer**2 / next_votes[:, None]).sum(axis=(1, 2)) - (posterior**2).sum(axis=1)
    assert found.priority == pytest.approx(gain, abs=1e-4)

    row, flat = counts[block.votes.argmax()].astype(int), [1 / K] * K
    log_orders = multinomial.logpmf(row, row.sum(), flat) + row.sum() * np.log(K)
    wanted = dirichlet_multinomial.logpmf(row, flat, row.sum()) - log_orders
    assert block.evidence_if_unclear(counts)[block.votes.argmax()] == pytest.approx(wanted)


def test_the_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    logits, likelihood = rng.normal(0, 2, (N, K)), rng.random((N, K))
    model = ScoreModel.unfitted(logits, np.full(K, 1 / K))
    inputs = logits, softmax(logits, axis=1), likelihood
    _, gradient = model.log_likelihood(*inputs)
    assert gradient.keys() == model.free.keys()
    for name, slope in gradient.items():
        step = 1e-6 * rng.normal(size=np.shape(slope))
        up, down = (
            replace(model, free=model.free | {name: model.free[name] + x}).log_likelihood(*inputs)
            for x in (step, -step)
        )
        assert (up[0] - down[0]) / 2 == pytest.approx(np.sum(slope * step), rel=1e-4), name


@pytest.mark.parametrize("scale", [1, 3, 8])
def test_the_fit_finds_the_true_scale_of_many_confident_scores(scale):
    rng, n = np.random.default_rng(scale), 6000
    truth, item = rng.integers(10, size=n), np.arange(n).repeat(2)
    # Normal scores that are raised by 3.5 for the true class are calibrated at β = 3.5.
    logits = 3.5 * (rng.normal(size=(n, 10)) + 3.5 * np.eye(10)[truth])
    said = np.where(rng.random(2 * n) < 0.95, truth[item], rng.integers(10, size=2 * n))
    panel = Panel.of(Answers((n, 10), item, said, np.ones(2 * n)))
    found = fitting.fit_crowd(scale * logits, panel, np.full(n, -1)).scores
    assert scale * found.unit * np.exp(found.free["log_beta"]) == pytest.approx(1, rel=0.25)


def test_answers_alone_beat_the_majority_and_only_useful_scores_change_that():
    answers, truth = world()
    alone, useless, useful = (
        fitted_crowd(logits, Panel.of(answers))
        for logits in (no_scores(len(truth)), 20 * scores(truth, 0), scores(truth, 2))
    )
    right = [
        share_right(join(x.class_probs for x in crowd.items()), truth)
        for crowd in (alone, useless, useful)
    ]
    assert right[0] > share_right(answers.counts().toarray(), truth) + 0.03
    assert right[1] == pytest.approx(right[0], abs=0.01)
    assert right[2] > right[0] + 0.03
    assert alone.gain_from_scores() is None
    gain, error = useless.gain_from_scores()
    assert gain < 2 * error
    gain, error = useful.gain_from_scores()
    assert gain > 2 * error


def test_a_sample_of_a_large_crowd_gives_nearly_the_same_labels(monkeypatch):
    answers, truth = world(3000)
    whole, _ = probs_and_priority(scores(truth, 1), answers)
    monkeypatch.setattr(fitting, "_TABLE_CELLS", 20_000)
    sampled, _ = probs_and_priority(scores(truth, 1), answers)
    assert share_right(sampled, truth) == pytest.approx(share_right(whole, truth), abs=0.01)


@pytest.mark.parametrize("has_scores", [False, True])
def test_an_item_that_many_people_split_on_comes_out_as_split(has_scores):
    answers, truth = world()
    counts, logits = answers.counts().toarray(), scores(truth, 2)
    counts[0], logits[0] = [62, 61, 0, 0], [4, 0, 0, 0]
    answers = Answers(counts.shape, *np.nonzero(counts), counts[counts > 0])
    probs, _ = probs_and_priority(logits if has_scores else logits[:, :0], answers)
    assert probs[0, :2] == pytest.approx(0.5, abs=0.1)


def test_known_labels_reveal_errors_that_the_whole_crowd_shares():
    answers, seen = world(2000, each=10)
    truth = np.where(np.random.default_rng(3).random(2000) < 0.3, (seen + 1) % K, seen)
    crowd = fitted_crowd(no_scores(2000), Panel.of(answers), np.r_[truth[:400], [-1] * 1600])
    probs = join(x.class_probs for x in crowd.items())[400:]
    assert probs.max(axis=1).mean() == pytest.approx(share_right(probs, truth[400:]), abs=0.06)
