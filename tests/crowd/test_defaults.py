"""Inputs on which a consensus or a fit could be wrong with no sign, each with its right value."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import humanprior
from humanprior import consensus
from humanprior.crowd.budget import Queue, share_right
from humanprior.crowd.crowd import probs_and_priority
from tests.crowd.test_consensus import noisy_images  # noqa: F401
from tests.crowd.world import crowd_world

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")


def right(found, truth):
    return np.mean(found.items["label"].to_numpy() == truth)


def guesses(rng, truth, k, accuracy):
    is_wrong = rng.random(len(truth)) >= accuracy
    return (truth + is_wrong * rng.integers(1, k, len(truth))) % k


def test_a_rare_class_does_not_take_the_items_that_unnamed_people_split_on():
    rng = np.random.default_rng(0)
    yes = rng.beta(2, 3, 350)
    counts = rng.multinomial(120, np.c_[0.94 * (1 - yes), 0.94 * yes, np.full(350, 0.06)])
    labels = consensus(votes=counts).items["label"].to_numpy()
    assert not (labels == counts.argmin(axis=1)).any()
    assert np.mean(labels == counts.argmax(axis=1)) > 0.95


def test_on_real_unnamed_counts_the_labels_are_level_with_the_majority(mirror):
    with np.load(mirror / "tasks/dices350.npz") as task:
        logits, counts, truth = task["logits"], task["votes"], task["labels"]
    for found in (consensus(logits, counts), consensus(votes=counts)):
        assert not (found.items["label"] == counts.argmin(axis=1)).any()
        assert right(found, truth) > share_right(counts, truth) - 0.01


def test_real_scores_near_chance_are_no_sign_of_a_wrong_order(mirror):
    with np.load(mirror / "tasks/rubric_all.npz") as task:
        assert len(consensus(task["logits"], task["votes"]).items) == 1587


@pytest.mark.parametrize("form", ["rows", "rows and a slip", "a count"])
def test_a_person_counts_once_on_an_item(form):
    world = crowd_world(n=200)
    is_theirs = world.answers["annotator"] == "w3"
    theirs = world.answers[is_theirs]
    repeated = {
        "rows": pd.concat([world.answers, *[theirs] * 4]),
        "rows and a slip": pd.concat([world.answers, theirs, theirs[:5].assign(label="owl")]),
        "a count": world.answers.assign(count=np.where(is_theirs, 5, 1)),
    }[form]
    once, again = (consensus(world.logits, x) for x in (world.answers, repeated))
    pd.testing.assert_frame_equal(again.items, once.items)
    if form != "a count":
        fits = [
            humanprior.Temperature().fit(world.logits, votes=x) for x in (world.answers, repeated)
        ]
        assert fits[0].beta_ == fits[1].beta_


def test_a_few_changed_minds_are_not_taken_for_several_labels():
    world = crowd_world(n=200)
    changed = pd.concat([world.answers, world.answers[:6].assign(label="owl")]).drop_duplicates()
    assert right(consensus(world.logits, changed), world.truth) > 0.9


@pytest.mark.parametrize("form", ["verdicts", "no confidence", "graded"])
@pytest.mark.parametrize(("k", "accuracy"), [(2, 0.6), (10, 0.35), (10, 0.6)])
def test_weak_scores_do_not_make_lone_answers_worse(form, k, accuracy):
    rng, rows = np.random.default_rng(0), np.arange(800)
    truth, logits = rng.integers(k, size=800), 2 * rng.normal(size=(800, k))
    said, top = guesses(rng, truth, k, 0.9), guesses(rng, truth, k, accuracy)
    if form == "verdicts":
        logits = 16.0 * np.eye(k)[top]
    elif form == "graded":
        logits[rows, truth] += 6 * (accuracy - 0.5 / k) - 1
    else:
        best = logits.argmax(axis=1)
        logits[rows, top], logits[rows, best] = logits[rows, best], logits[rows, top]
    answers = {"item": rows, "annotator": rng.integers(8, size=800), "label": said}
    assert right(consensus(logits, answers), truth) > np.mean(said == truth) - 0.01


def test_a_rare_lone_answer_stands_where_nothing_speaks_against_it():
    said = (np.random.default_rng(0).random(800) < 0.03).astype(int)
    assert right(consensus(votes=np.eye(2, dtype=int)[said]), said) == 1


@pytest.mark.parametrize(("signal", "wanted"), [(2.5, 0.82), (6, 0.99)])
def test_a_good_model_corrects_poor_lone_answers(signal, wanted):
    rng = np.random.default_rng(0)
    truth = rng.integers(10, size=1000)
    logits = signal * (rng.normal(size=(1000, 10)) + signal * np.eye(10)[truth])
    counts = np.eye(10, dtype=int)[guesses(rng, truth, 10, 0.6)]
    assert right(consensus(logits, counts), truth) > wanted


def test_on_real_noisy_images_one_answer_is_no_worse_than_a_good_model(noisy_images):  # noqa: F811
    found = noisy_images
    probs, _ = probs_and_priority(found.logits, Queue.shuffled(found.answers, 0).first(1))
    assert share_right(probs, found.labels) > share_right(found.logits, found.labels)


def test_errors_that_people_share_on_an_item_are_not_held_against_the_model():
    rng, n, k = np.random.default_rng(0), 700, 10
    truth, item = rng.integers(k, size=n), np.arange(n).repeat(3)
    logits = 2.3 * (rng.normal(size=(n, k)) + 2.15 * np.eye(k)[truth])
    appeal = np.where(np.eye(k)[truth], 4.6, 2.5 * rng.normal(size=(n, k)))
    said = (appeal[item] + rng.gumbel(size=(3 * n, k))).argmax(axis=1)
    who = np.argsort(rng.random((n, 40)), axis=1)[:, :3].ravel()
    answers = pd.DataFrame({"item": item, "annotator": who, "label": said})
    found = consensus(logits, answers.sample(frac=0.9, random_state=0))
    assert right(found, truth) > 0.81
    assert found.items["confidence"].mean() == pytest.approx(right(found, truth), abs=0.05)


def test_many_classes_need_no_table_of_their_pairs():
    rng, n, k = np.random.default_rng(0), 10, 21_843
    truth, logits = rng.integers(k, size=n), rng.normal(size=(n, k))
    logits[np.arange(n), truth] += 8
    answers = {
        "item": np.arange(n).repeat(2),
        "annotator": ["a", "b"] * n,
        "label": truth.repeat(2),
    }
    tracemalloc.start()
    try:
        assert humanprior.Temperature().fit(logits, votes=answers).beta_ > 0
        assert right(consensus(logits, answers), truth) == 1
        assert tracemalloc.get_traced_memory()[1] < k**2
    finally:
        tracemalloc.stop()
