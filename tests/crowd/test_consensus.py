import re

import numpy as np
import pandas as pd
import pytest

import humanprior
from humanprior import CalibrationWarning, InputError, consensus
from humanprior.core import blocks
from humanprior.crowd.budget import Queue, share_right
from humanprior.crowd.crowd import probs_and_priority
from humanprior.reader.inputs import Files
from tests.crowd.world import CLASSES, counts_of, crowd_world

WORLD, PLANTED = crowd_world(), crowd_world(planted=True)


def accuracy(found, world):
    return (found.items["label"] == world.truth).mean()


@pytest.mark.filterwarnings("ignore:.*unreliable")
@pytest.mark.parametrize(
    "settings",
    [{}, {"skill": (0.2, 0.6)}, {"classes": ["no", "yes"], "skill": (0.3, 0.8)}],
    ids=["good annotators", "poor annotators", "two classes"],
)
def test_labels_beat_the_model_and_the_majority_with_an_honest_confidence(settings):
    world = crowd_world(1, n=1500, **settings)
    found, truth = (
        consensus(world.logits, world.answers),
        world.logits.columns.get_indexer(world.truth),
    )
    rivals = [share_right(table.to_numpy(), truth) for table in (world.logits, counts_of(world))]
    assert accuracy(found, world) > max(rivals) + 0.02
    assert found.items["confidence"].mean() == pytest.approx(accuracy(found, world), abs=0.04)
    assert found.next_votes.sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-5)


def test_the_order_of_answers_and_classes_and_the_size_of_blocks_change_nothing(monkeypatch):
    first = consensus(WORLD.logits, WORLD.answers)
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 500)
    again = consensus(WORLD.logits[CLASSES[::-1]], WORLD.answers.sample(frac=1, random_state=0))
    assert again.class_probs[CLASSES].to_numpy() == pytest.approx(first.class_probs, abs=1e-3)


@pytest.mark.parametrize("scale", [0.01, 100])
def test_the_scale_of_the_logits_hardly_matters(scale):
    usual, scaled = (consensus(x * WORLD.logits, WORLD.answers) for x in (1, scale))
    assert (usual.items["label"] == scaled.items["label"]).mean() > 0.99


def test_scores_that_say_nothing_leave_the_votes_in_charge():
    noise = 0 * WORLD.logits + np.random.default_rng(0).normal(0, 20, WORLD.logits.shape)
    with pytest.warns(CalibrationWarning, match="where chance gives"):
        found = consensus(noise, WORLD.answers)
    truth = WORLD.logits.columns.get_indexer(WORLD.truth)
    assert accuracy(found, WORLD) > share_right(counts_of(WORLD).to_numpy(), truth) - 0.01


@pytest.mark.parametrize("fault", ["never saw a class", "swaps two classes", "rules classes out"])
@pytest.mark.parametrize("named", [True, False])
@pytest.mark.filterwarnings("ignore:.*its classes in another order")
def test_people_who_agree_overrule_a_model_that_is_sure_and_wrong(fault, named):
    world = crowd_world(each=5, skill=(0.9, 0.95))
    logits = {
        "never saw a class": world.logits.assign(owl=-np.inf),
        "swaps two classes": world.logits.rename(columns={"cat": "dog", "dog": "cat"})[CLASSES],
        "rules classes out": world.logits.where(world.logits.rank(axis=1) == 5, -np.inf),
    }[fault]
    with humanprior.accept("class-order"):
        found = consensus(logits, world.answers if named else counts_of(world))
    assert accuracy(found, world) > 0.985
    assert found.items["confidence"].mean() > 0.95


def test_a_wrong_order_of_classes_or_rows_stops():
    with pytest.raises(InputError, match="class-order"):
        consensus(WORLD.logits.set_axis(CLASSES[::-1], axis=1), WORLD.answers)
    with pytest.raises(InputError, match="row-order"):
        consensus(WORLD.logits.to_numpy(), counts_of(WORLD).to_numpy()[::-1])


def test_confusions_of_the_model_are_not_taken_for_those_of_people():
    world = crowd_world(n=2000, skill=(0.7, 0.8))
    # It takes most foxes for dogs, and people share its doubts on hard items.
    is_fox, logits = (world.truth == "fox").to_numpy(), world.logits.copy()
    logits.loc[is_fox, ["dog", "fox"]] += [10, -5]
    guess = logits.idxmax(axis=1)[world.answers["item"]].to_numpy()
    is_led = np.random.default_rng(0).random(len(guess)) < 0.05
    answers = world.answers.assign(label=np.where(is_led, guess, world.answers["label"]))
    found = consensus(logits, answers[["item", "label"]])
    assert (found.items["label"][is_fox] == "fox").mean() > 0.8
    world.answers, truth = answers, world.logits.columns.get_indexer(world.truth)
    assert accuracy(found, world) > share_right(counts_of(world).to_numpy(), truth) + 0.02


def test_a_small_pilot_is_warned_of_and_keeps_a_calibrated_model_calibrated():
    for seed in range(5):
        world = crowd_world(seed)
        logits = world.logits * (1.2 + np.log(5) / 2) / 5
        with pytest.warns(CalibrationWarning, match="Few items .10."):
            found = consensus(logits, world.answers[:30])
        assert found.items["confidence"].mean() == pytest.approx(accuracy(found, world), abs=0.12)


@pytest.mark.filterwarnings("ignore:Few items")
def test_answers_where_the_model_is_guessing_are_no_sign_of_a_wrong_order():
    world = crowd_world(n=2000, each=1, classes=["no", "yes"])
    guessed = (world.logits["no"] - world.logits["yes"]).abs().nsmallest(100).index
    found = consensus(world.logits, world.answers[world.answers["item"].isin(guessed)])
    assert found.items["votes"].sum() == 100


def test_enough_votes_overrule_a_probability_of_zero():
    probs = pd.get_dummies(WORLD.truth).astype(float)
    counts = counts_of(WORLD)
    probs.iloc[0], counts.iloc[0] = [1, 0, 0, 0, 0], [0, 50, 0, 0, 0]
    assert consensus(probs=probs, votes=counts).items["label"].iloc[0] == "dog"


def test_known_labels_are_kept_in_any_form_and_a_wrong_one_is_listed():
    known = WORLD.truth.iloc[:100].copy()
    unanimous = counts_of(WORLD).iloc[:100].max(axis=1).idxmax()
    known[unanimous] = CLASSES[CLASSES.index(known[unanimous]) - 1]
    as_column = [*known, *[None] * 500]
    first, *others = (
        consensus(WORLD.logits, WORLD.answers, labels=labels)
        for labels in (known[::-1], known.to_dict(), as_column)
    )
    for other in others:
        pd.testing.assert_frame_equal(other.items, first.items)
    assert first.items["label"].iloc[:100].tolist() == known.tolist()
    assert (first.items[["confidence", "priority"]].iloc[:100] == [1, 0]).all(axis=None)
    assert len(first.ask_next(10**6)) <= 500
    assert unanimous in first.doubts().index


def test_known_labels_correct_a_confidence_that_lone_answers_leave_wrong():
    world = crowd_world(each=1, n=2000, skill=(1, 1))
    with pytest.warns(CalibrationWarning, match="Few items .0. have a second answer"):
        blind = consensus(world.logits, world.answers).items
    told = consensus(world.logits, world.answers, labels=world.truth[:200]).items
    gaps = [abs((x["label"] == world.truth).mean() - x["confidence"].mean()) for x in (blind, told)]
    assert gaps[1] < min(0.02, gaps[0])


@pytest.mark.filterwarnings("ignore:Few items")
def test_wrong_labels_head_the_list_of_doubts():
    world = crowd_world(each=1, n=1500)
    doubts = consensus(world.logits, world.answers).doubts()
    assert len(doubts) > 60
    is_wrong = doubts["given"] != world.truth[doubts.index]
    assert is_wrong[:60].mean() > 0.75
    assert is_wrong.mean() > 0.55


@pytest.mark.filterwarnings("ignore:Few items")
@pytest.mark.parametrize("seed", range(3))
def test_single_answers_are_not_trusted_because_people_err_where_the_model_doubts(seed):
    rng, n, k = np.random.default_rng(seed), 2000, 10
    truth, ease, logits = rng.integers(k, size=n), rng.random(n), rng.normal(size=(n, k))
    logits[np.arange(n), truth] += 1 + 4 * ease
    said = np.where(rng.random(n) < 0.3 + 1.2 * ease, truth, rng.integers(k, size=n))
    items = consensus(2 * logits, np.eye(k, dtype=int)[said]).items
    right = np.mean(items["label"].astype(int) == truth)
    assert right > max(np.mean(said == truth), np.mean(logits.argmax(axis=1) == truth)) + 0.03
    assert items["confidence"].mean() == pytest.approx(right, abs=0.04)


def test_an_item_that_people_keep_splitting_on_is_listed_and_not_asked_again():
    logits, counts = WORLD.logits.copy(), counts_of(WORLD)
    logits.iloc[:2] = [5, 5, 0, 0, 0]
    counts.iloc[:2] = [[10, 10, 0, 0, 0], [0] * 5]
    found = consensus(logits, counts)
    assert found.items["confidence"].iloc[:2].max() < 0.8
    assert found.items["priority"].iloc[0] < found.items["priority"].iloc[1] / 20
    assert "disagreeing" in found.doubts()["reason"]["0.png"]
    assert found.ask_next(1).index.tolist() == ["1.png"]


@pytest.mark.parametrize("votes", [None, WORLD.answers.head(0), np.zeros((600, 5))])
def test_with_no_answers_the_model_stands_alone_and_says_so(votes):
    with pytest.warns(CalibrationWarning, match="no answers yet"):
        found = consensus(WORLD.logits, votes)
    assert found.items["label"].tolist() == WORLD.logits.idxmax(axis=1).tolist()
    assert found.items["given_wrong"].isna().all()
    assert found.items["confidence"].corr(found.items["priority"], "spearman") < -0.9


def test_shares_are_refused():
    with pytest.raises(InputError, match="not a number of votes"):
        consensus(WORLD.logits, counts_of(WORLD) / 3)


@pytest.mark.parametrize("n_classes", [5, 60, 250])
def test_a_clicker_and_a_habit_are_named_with_their_reasons(n_classes):
    classes = [*CLASSES, *(f"class {i}" for i in range(5, n_classes))]
    world = crowd_world(n=max(600, 40 * n_classes), classes=classes, planted=True)
    with pytest.warns(CalibrationWarning, match="2 of 12 annotators seem unreliable"):
        found = consensus(world.logits, world.answers).annotators
    assert found.index[found["unreliable"]].tolist() == ["w0", "w1"]
    assert "at random" in found["reason"]["w0"]
    assert re.search("answers dog on .* of class cat", found["reason"]["w1"])
    right = world.answers["label"] == world.truth[world.answers["item"]].to_numpy()
    true_skill = right.groupby(world.answers["annotator"]).mean()
    assert true_skill.between(found["skill_low"], found["skill_high"]).all()


def test_honest_annotators_of_mixed_skill_are_not_flagged():
    for seed in range(12):
        world = crowd_world(seed, n=300, skill=(0.5, 0.98))
        assert not consensus(world.logits, world.answers).annotators["unreliable"].any()


@pytest.mark.filterwarnings("ignore:.*unreliable")
def test_one_who_always_gives_one_answer_is_flagged_but_one_who_only_sees_it_is_not():
    answers = WORLD.answers.copy()
    answers.loc[answers["annotator"] == "w2", "label"] = "owl"
    sees_others = WORLD.truth[answers["item"]].to_numpy() != "fox"
    answers = answers[~((answers["annotator"] == "w3") & sees_others)]
    found = consensus(WORLD.logits, answers).annotators
    assert found.index[found["unreliable"]].tolist() == ["w2"]
    assert found["reason"]["w2"].startswith("answers owl on 100%")


@pytest.mark.filterwarnings("ignore:.*have no votes", "ignore:.*has no row", "ignore:.*unreliable")
@pytest.mark.parametrize(
    ("options", "left_out"),
    [({}, ["w0"]), ({"drop_unreliable": True}, ["w0", "w1"]), ({"drop_unreliable": False}, [])],
)
def test_fit_leaves_out_a_clicker_and_keeps_a_habit_unless_told(options, left_out):
    found = humanprior.Temperature().fit(PLANTED.logits, votes=PLANTED.answers, **options)
    rest = PLANTED.answers[~PLANTED.answers["annotator"].isin(left_out)]
    never = humanprior.Temperature().fit(PLANTED.logits, votes=rest, drop_unreliable=False)
    assert found.beta_ == never.beta_
    assert ("annotators-left-out" in [x.code for x in found.findings_]) == bool(left_out)


@pytest.mark.filterwarnings("ignore:.*unreliable")
@pytest.mark.parametrize("view", ["opposite", "of their own"])
def test_a_minority_with_a_view_is_not_taken_for_clickers(view):
    world, rng = crowd_world(each=6, classes=["no", "yes"]), np.random.default_rng(0)
    answers, is_yes = world.answers.copy(), world.truth == "yes"
    if view == "opposite":
        says_yes, camp = is_yes ^ (rng.random(600) < 0.7), ["w0"]
    else:
        says_yes, camp = pd.Series(rng.random(600) < 0.5, is_yes.index), ["w0", "w1"]
    theirs = answers["annotator"].isin(camp)
    answers.loc[theirs, "label"] = np.where(says_yes[answers["item"][theirs]], "yes", "no")
    found = consensus(world.logits, answers).annotators
    assert found["unreliable"][camp].all()
    assert not found["random"].any()


@pytest.fixture
def noisy_images(mirror):
    home = mirror / "imagenet16h"
    with pytest.warns(CalibrationWarning, match="repeat"):
        return Files(
            probs=f"{home}/models/noise110/vgg19.csv",
            labels=f"{home}/imagenet16H.csv",
            votes=f"{home}/users/noise110/predictions.csv",
        ).read()


def test_on_real_noisy_images_two_votes_an_item_give_an_honest_confidence(noisy_images):
    # A fit that stops short of its optimum misses people's lean here, and is 7 points too sure.
    answers = Queue.shuffled(noisy_images.answers, 0).first(2)
    probs, _ = probs_and_priority(noisy_images.logits, answers)
    right = share_right(probs, noisy_images.labels)
    assert probs.max(axis=1).mean() == pytest.approx(right, abs=0.04)


def test_on_real_noisy_images_a_vote_an_item_beats_the_majority_of_six(noisy_images):
    found = noisy_images
    queue, majority = (
        Queue.shuffled(found.answers, 0),
        share_right(found.votes.toarray(), found.labels),
    )
    *_, (bought, probs) = queue.in_rounds(lambda x: probs_and_priority(found.logits, x), 300, 4)
    assert len(bought.item) == 1200
    # Asking only where the model doubts once made the fit take the model to be always right.
    assert share_right(probs, found.labels) > majority + 0.02
    assert probs.max(axis=1).mean() == pytest.approx(share_right(probs, found.labels), abs=0.04)
