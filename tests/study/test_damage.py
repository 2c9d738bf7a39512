"""What a study of images ships keeps its promises on damaged rows, and spares the clean ones."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

import humanprior
from humanprior import InputError
from humanprior.crowd.intake import make_sample
from humanprior.data.sample import Outputs
from humanprior.decisions.base import calibrator_of, decision_for
from humanprior.report import advice
from humanprior.study.damage import Copies
from humanprior.study.experiments import evaluate
from humanprior.study.experiments.rehearsal import CLEAN, CLEAN_ONLY, DAMAGED, RehearsalTables
from humanprior.study.experiments.results import Results
from humanprior.study.from_sample import tuned_from_sample
from humanprior.study.settings import Shipping, Tuning
from humanprior.study.shipping import ship
from humanprior.study.splits import Splitting
from humanprior.vision.corruptions.copies import MOST_COPIES, plan_copies
from humanprior.vision.corruptions.settings import SCORED, FittedShift
from tests.deploy.test_decisions import assert_exports_agree
from tests.experiments.small_study import METHODS, WITH_NO_VOTES

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")

GOAL = Shipping(max_error=0.1, coverage=0.9)


def outputs(labels, severity, rng):
    """Damage weakens the evidence and not the confidence, and moves one of the features."""
    signal = 3.5 - 0.5 * severity
    logits = 6 * (rng.normal(size=(len(labels), 4)) + signal[:, None] * np.eye(4)[labels])
    features = rng.normal(size=(len(labels), 6))
    features[:, 0] += 1.2 * severity
    return logits.astype(np.float32), features.astype(np.float32)


def make_world(target, methods):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 4, 2000)
    logits, features = outputs(labels, np.zeros(len(labels)), rng)
    tuned = tuned_from_sample(
        "model",
        make_sample(logits, labels),
        target=target,
        share=0.3,
        splitting=Splitting(seeds=[1]),
        tuning=Tuning(methods=methods),
        groups={},
    )
    study = tuned.study
    whole = replace(study.whole, outputs={study.featured: Outputs("backbone", logits, features)})
    tuned = replace(tuned, study=replace(study, whole=whole))
    plan = plan_copies(whole.id_hashes(), *study.splits[1].sides(True), FittedShift())
    originals, severity, scored = np.array(
        [(x.original, x.severity, x.of_scored_kind) for x in plan]
    ).T
    copies = Copies(originals, severity, scored > 0, *outputs(labels[originals], severity, rng))
    return tuned, Results({"evaluate": evaluate.run(tuned)}), copies


@pytest.fixture(scope="module")
def world():
    return make_world("labels", METHODS)


@pytest.fixture(scope="module")
def shipped(world):
    tuned, results, copies = world
    return ship(tuned, results, GOAL, copies)


def new_rows(severity):
    rng = np.random.default_rng(severity + 1)
    labels = rng.integers(0, 4, 20_000)
    logits, features = outputs(labels, np.full(len(labels), severity), rng)
    return labels, {"logits": logits, "features": features}


def errors_and_coverage(fitted, severity):
    labels, rows = new_rows(severity)
    wrong = (fitted.predict(**rows) != labels) & ~(review := fitted.predict_review(**rows))
    covered = fitted.predict_sets(**rows)[np.arange(len(labels)), labels]
    return wrong.sum(), (~review).sum(), covered.mean()


@pytest.mark.parametrize("severity", [0, 3, 5])
def test_both_promises_hold_on_new_rows(shipped, severity):
    wrong, kept, coverage = errors_and_coverage(shipped[0], severity)
    # The threshold saw a tenth as many rows at a severity, so it knows their rate only this well.
    noise = np.sqrt(0.1 * 0.9 / max(kept / 10, 1)) if severity else 0
    assert wrong <= (0.1 + 2 * noise) * kept
    assert coverage >= 0.89
    assert severity or kept > 0.8 * 20_000


def test_for_people_with_no_votes_the_blend_has_that_method_for_clean_images():
    tuned, results, copies = make_world("people", WITH_NO_VOTES)
    fitted, results = ship(tuned, results, GOAL, copies)
    assert calibrator_of(fitted).clean.method_name == "hpc-no-votes"
    assert all(x in advice.headline(results) for x in ("to people", "fitted on damaged copies"))
    wrong, kept, coverage = errors_and_coverage(fitted, 3)
    assert wrong <= 0.1 * kept
    assert coverage >= 0.89


def test_without_the_copies_both_promises_break(world):
    wrong, kept, coverage = errors_and_coverage(ship(*world[:2], GOAL)[0], 5)
    assert wrong > 0.25 * kept
    assert coverage < 0.7


def test_the_rehearsal_shows_the_gain_and_the_price(shipped):
    tables = shipped[1].need(RehearsalTables)
    assert tables.figures(DAMAGED)["nll"] < 0.8 * tables.figures(DAMAGED, CLEAN_ONLY)["nll"]
    # The clean rows hold a handful of errors, so a ratio of their NLLs would be mostly noise.
    assert tables.figures(CLEAN)["nll"] < tables.figures(CLEAN, CLEAN_ONLY)["nll"] + 0.005
    assert tables.figures(CLEAN)["reviewed"] > tables.figures(CLEAN, CLEAN_ONLY)["reviewed"]


def test_the_rehearsal_never_fits_on_a_scored_kind_or_a_scored_row(world, shipped):
    tuned, results, copies = world
    _, reserved, scored = tuned.study.splits[1].sides(True)
    is_unseen = copies.of_scored_kind & np.isin(copies.originals, [*reserved, *scored])
    changed = replace(copies, logits=np.where(is_unseen[:, None], -copies.logits, copies.logits))
    before, after = (
        x[1].need(RehearsalTables) for x in (shipped, ship(tuned, results, GOAL, changed))
    )
    assert after.figures(CLEAN).to_dict() == pytest.approx(before.figures(CLEAN).to_dict())
    assert after.figures(DAMAGED)["error"] > before.figures(DAMAGED)["error"] + 0.3


def test_the_rows_of_a_promise_reach_neither_the_calibrator_nor_its_choice(world, shipped):
    tuned, results, copies = world
    is_reserved = np.isin(copies.originals, tuned.study.splits[1].sides(True)[1])
    changed = replace(copies, logits=np.where(is_reserved[:, None], 0, copies.logits))
    other, _ = ship(tuned, results, GOAL, changed)
    rows = new_rows(3)[1]
    np.testing.assert_allclose(other.predict_proba(**rows), shipped[0].predict_proba(**rows))
    assert decision_for(other, "sets").threshold_ != decision_for(shipped[0], "sets").threshold_
    assert ship(tuned, results, GOAL)[1].recommendation.reason == "promise"


def test_the_blend_is_saved_exported_and_monitored_from_logits(shipped, tmp_path):
    shipped[0].save(tmp_path / "blend.hpc")
    loaded, rows = humanprior.load(tmp_path / "blend.hpc"), new_rows(2)[1]
    found = assert_exports_agree(loaded, tmp_path, **{k: v[:500] for k, v in rows.items()})
    assert 0 < found["review"].mean() < 1
    assert humanprior.monitor(loaded, rows["logits"])["shifted"]
    assert not humanprior.monitor(loaded, new_rows(0)[1]["logits"][:500])["shifted"]


def test_a_chosen_method_ships_as_it_is_and_still_holds_the_promises(world):
    tuned, results, copies = world
    fitted, _ = ship(tuned, replace(results, override="temperature on labels"), GOAL, copies)
    logits = new_rows(5)[1]["logits"]
    expected = softmax(calibrator_of(fitted).beta_ * logits.astype(float), axis=1)
    np.testing.assert_allclose(fitted.predict_proba(logits), expected, atol=1e-5)
    assert errors_and_coverage(fitted, 5)[2] >= 0.89


def test_hpc_shift_aware_can_be_named_only_where_there_are_copies(world):
    tuned, results, copies = world
    named = replace(results, override="hpc-shift-aware")
    assert ship(tuned, named, Shipping(), copies)[0].method_name == "hpc-shift-aware"
    with pytest.raises(InputError, match="needs a study of images"):
        ship(tuned, named, Shipping())


def test_copies_are_bounded_and_keep_the_kinds_apart():
    hashes = np.random.default_rng(0).integers(0, 2**63, 30_000).astype(np.uint64)
    fit, reserved, scored = np.split(np.arange(30_000), 3)
    plan = plan_copies(hashes, fit, reserved, scored, FittedShift(leave_out=["fog", "saturate"]))
    assert len(plan) == 4 * MOST_COPIES
    fitted, held, shown = ([x for x in plan if x.original // 10_000 == i] for i in range(3))
    assert not {x.kind for x in fitted} & {*SCORED, "saturate"}
    assert {x.kind for x in shown} == set(SCORED) - {"fog"}
    assert {x.severity for x in held} == {5, 6}


def test_a_copy_is_the_same_wherever_its_row_stands():
    hashes, rows = np.arange(50, dtype=np.uint64) * 7919, np.arange(50)
    first, second = (
        plan_copies(each, rows, rows[:0], rows[:0], FittedShift())
        for each in (hashes, hashes[::-1])
    )
    assert sorted(x._replace(original=49 - x.original) for x in second) == list(first)
