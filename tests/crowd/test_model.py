"""The crowd model's mathematics, against plain formulas."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import dirichlet_multinomial

from humanprior.crowd.fitting import fit_crowd
from humanprior.crowd.items import items_of
from humanprior.crowd.model import CrowdModel, finite_logits, softening
from humanprior.crowd.pairs import log_likelihood, pairs_on
from humanprior.crowd.panel import Panel
from humanprior.crowd.posterior import ItemBlock
from humanprior.data.targets import Answers

N, K = 30, 4
UNKNOWN = np.full(N, -1)
with_and_without_table = pytest.mark.parametrize("has_table", [True, False])


def toy(has_table, named=False, echo=0.3):
    rng = np.random.default_rng(0)
    item = np.repeat(np.arange(N), rng.integers(0, 6, N))
    who = rng.integers(3, size=len(item)) if named else None
    answers = Answers((N, K), item, rng.integers(K, size=len(item)), np.ones(len(item)), who)
    model = CrowdModel(
        beta=0.7,
        bias=rng.normal(size=K),
        missed=rng.random((K if has_table else 1, K)) / 20,
        sharpness=2.0,
        confusions=rng.normal(size=(K, K)) if has_table else None,
        tilt=0.12,
        echo=echo,
        care=np.array([0.9, 0.6, 0.3]) if named else np.ones(1),
    )
    return model, rng.normal(0, 2, (N, K)), answers


def plain_shares(model, logits):
    """The class probabilities, and each item's shares of answers under each class."""
    probs = softmax(model.beta * logits + model.bias, axis=1)
    top = np.exp(model.sharpness)
    table = 1 if model.confusions is None else 1 / (np.exp(-model.confusions) + 1 / (0.9 * top))
    shares = np.where(np.eye(K), top, table) * probs[:, None] ** model.tilt
    probs = probs + (model.missed if model.confusions is None else probs @ model.missed)
    return probs / probs.sum(axis=1, keepdims=True), shares / shares.sum(axis=2, keepdims=True)


def plain_joint(model, logits, counts):
    probs, shares = plain_shares(model, logits)
    alphas = (1 / model.echo - 1) * shares
    return probs * np.array(
        [
            [dirichlet_multinomial.pmf(row, a, row.sum()) if row.any() else 1 for a in each]
            for row, each in zip(counts.astype(int), alphas, strict=True)
        ]
    )


def pairs_of(logits, panel, known):
    return pairs_on(np.arange(N), finite_logits(logits), panel, known, reach=6)


def items(model, logits, answers):
    block = ItemBlock(model, Panel.of(answers), None, logits, slice(0, N))
    return items_of(block, UNKNOWN, (1, 1), 1.0)


@with_and_without_table
def test_each_result_follows_from_the_dirichlet_multinomial(has_table):
    model, logits, answers = toy(has_table)
    counts, found = answers.counts().toarray(), items(model, logits, answers)
    joint = plain_joint(model, logits, counts)
    posterior = joint / joint.sum(axis=1, keepdims=True)
    assert found.class_probs == pytest.approx(posterior, abs=1e-3)

    alphas = (1 / model.echo - 1) * plain_shares(model, logits)[1] + counts[:, None]
    total = alphas.sum(axis=2, keepdims=True)
    with_answer = posterior[:, :, None] * alphas / total
    next_votes = with_answer.sum(axis=1)
    assert found.next_votes == pytest.approx(next_votes, abs=1e-3)
    agree = (with_answer * (alphas + 1) / (total + 1)).sum(axis=(1, 2))
    assert found.disagreement == pytest.approx(1 - agree, abs=1e-3)
    brier_after = 1 - (with_answer**2 / next_votes[:, None]).sum(axis=(1, 2))
    assert found.priority == pytest.approx(1 - (posterior**2).sum(axis=1) - brier_after, abs=1e-3)


def test_careful_annotators_with_names_give_the_result_of_their_counts():
    model, logits, answers = toy(True, named=True)
    named = items(replace(model, care=np.ones(3)), logits, answers)
    counted = items(replace(model, care=np.ones(1)), logits, replace(answers, annotator=None))
    assert named.class_probs == pytest.approx(counted.class_probs, abs=1e-5)


def test_leaving_an_answer_out_equals_never_having_had_it():
    model, logits, answers = toy(True, named=True)
    model, panel = replace(model, care=np.ones(3)), Panel.of(answers)
    block = ItemBlock(model, panel, None, logits, slice(0, N))
    expected = block.left_out(block.posterior(None))[0].expected
    for entry in range(0, len(panel.item), 9):
        others = Answers((N, K), panel.item, panel.label, panel.count, panel.who)
        found = items(model, logits, others.only(np.arange(len(panel.item)) != entry))
        wanted = found.next_votes[panel.item[entry], panel.label[entry]]
        assert expected[entry] == pytest.approx(wanted, abs=1e-5)


def test_the_fit_scores_a_pair_of_answers_as_the_dirichlet_multinomial_does():
    model, logits, _ = toy(True)
    counts = np.random.default_rng(1).multinomial(2, [1 / K] * K, N)
    answers = Answers((N, K), *np.nonzero(counts), counts[counts > 0].astype(float))
    value, _ = log_likelihood(model, pairs_of(logits, Panel.of(answers), UNKNOWN))
    orders = np.where(counts.max(axis=1) == 2, 1, 2)
    wanted = np.log(plain_joint(model, logits, counts).sum(axis=1) / orders).sum()
    assert value == pytest.approx(wanted, rel=1e-4)


@with_and_without_table
def test_the_gradient_matches_finite_differences(has_table):
    model, logits, answers = toy(has_table, named=True)
    logits[0, 1] = -np.inf
    pairs = pairs_of(logits, Panel.of(answers), np.where(np.arange(N) % 4, -1, 2))
    _, gradient = log_likelihood(model, pairs)
    assert len(gradient) == 7 + has_table
    for name, slope in gradient.items():
        step = 1e-6 * np.random.default_rng(0).normal(size=np.shape(slope))
        up, down = (
            log_likelihood(replace(model, **{name: getattr(model, name) + x}), pairs)[0]
            for x in (step, -step)
        )
        assert (up - down) / 2 == pytest.approx(np.sum(slope * step), rel=1e-4), name


@pytest.mark.parametrize("scale", [1, 3, 8])
def test_the_fit_finds_the_true_scale_of_many_confident_scores(scale):
    rng, n = np.random.default_rng(scale), 6000
    truth, item = rng.integers(10, size=n), np.arange(n).repeat(2)
    # Normal scores that are raised by 3.5 for the true class are calibrated at β = 3.5.
    logits = 3.5 * (rng.normal(size=(n, 10)) + 3.5 * np.eye(10)[truth])
    said = np.where(rng.random(2 * n) < 0.95, truth[item], rng.integers(10, size=2 * n))
    panel = Panel.of(Answers((n, 10), item, said, np.ones(2 * n)))
    model = fit_crowd(scale * logits, panel, np.full(n, -1))
    assert scale * model.beta / softening(model.tilt) == pytest.approx(1, rel=0.25)
