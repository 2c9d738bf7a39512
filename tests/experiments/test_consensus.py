from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from humanprior.core.findings import quietly
from humanprior.crowd.intake import make_sample
from humanprior.report.sections import consensus as section
from humanprior.report.sections import recommendation
from humanprior.study.experiments import consensus, evaluate
from humanprior.study.experiments.results import Results
from humanprior.study.from_sample import tuned_from_sample
from humanprior.study.settings import Tuning
from humanprior.study.splits import Splitting
from tests.crowd.world import crowd_world
from tests.experiments.small_study import METHODS

SETTINGS = consensus.ConsensusSettings(votes_per_item=[1, 2], calibration_votes=[10, 300])


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def study_of(world, labels=True):
    with quietly():
        found = make_sample(
            world.logits,
            world.truth if labels else None,
            votes=world.answers,
            drop_unreliable=False,
        )
    return tuned_from_sample(
        "crowd",
        found,
        target="votes",
        share=0.5,
        splitting=Splitting(seeds=[1, 2]),
        tuning=Tuning(methods=METHODS),
        groups={},
    )


def test_the_report_answers_how_many_votes_and_names_the_unreliable():
    tuned = study_of(crowd_world(n=400, each=4, planted=True))
    found = consensus.run(tuned, SETTINGS)
    points = found.label_budget.set_index(["method", "votes_per_item"])["accuracy"]
    assert (
        points[consensus.IN_ROUNDS, 1] > points[consensus.EVENLY, 1] > points[consensus.MAJORITY, 2]
    )
    loss = found.calibrator_budget.groupby("votes")["nll"].mean()
    every = {int(tuned.study.parts(seed)[0].votes.sum()) for seed in (1, 2)}
    assert loss.index.tolist() == [10, 300, *sorted(every)]
    assert loss[10] > loss[min(every)]

    results = Results({"evaluate": evaluate.run(tuned), "consensus": found})
    sentence = section.section(results).blocks[0].text
    assert (
        f"4 an item, agrees with the true labels on {points[consensus.MAJORITY, 4]:.1%}" in sentence
    )
    first = recommendation.section(results).blocks[0].text
    assert "2 of " in first
    assert all(f"Annotator {name} " in first for name in ("w0", "w1"))


def test_true_labels_only_score_the_consensus():
    tuned = study_of(crowd_world(n=200))
    sample = tuned.study.sample
    shuffled = replace(sample, labels=np.random.default_rng(0).permutation(sample.labels))
    other = replace(tuned, study=replace(tuned.study, backbones={"model": shuffled}))
    first, second = (consensus.run(x, SETTINGS) for x in (tuned, other))
    pd.testing.assert_series_equal(
        first.label_budget["confidence"], second.label_budget["confidence"]
    )
    pd.testing.assert_frame_equal(first.calibrator_budget, second.calibrator_budget)
    assert second.label_budget["accuracy"].max() < 0.4 < first.label_budget["accuracy"].min()


def test_without_labels_half_of_the_votes_are_held_out_if_there_are_enough():
    many, few = (study_of(crowd_world(n=200, each=each), labels=False) for each in (8, 3))
    assert consensus.run(many, SETTINGS).label_budget["votes_per_item"].max() == 4
    assert consensus.run(few, SETTINGS).label_budget is None
