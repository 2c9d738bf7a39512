"""New data leaves the old rows on their sides, and the share sent to review where it was."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from humanprior.crowd.intake import make_sample
from humanprior.data.sample import Sample, no_scores
from humanprior.study.splits import Splitting, split_sample

LABELS = np.random.default_rng(0).integers(0, 5, 1000)
IDS = np.array([f"{number}.png" for number in range(1000)])


def sides(sample):
    """For each seed and part, the ids that are in it."""
    splits = split_sample(sample, Splitting(), 0.3)
    return {
        (seed, part): set(sample.ids[rows])
        for seed, split in splits.items()
        for part, rows in vars(split).items()
    }


def test_an_item_keeps_its_side_when_rows_are_added_and_reordered():
    whole = Sample(no_scores(1000), LABELS, ids=IDS)
    before, after = sides(whole.take(np.arange(800))), sides(whole.take(np.arange(1000)[::-1]))
    assert before == {key: ids & set(IDS[:800]) for key, ids in after.items()}
    assert len(after[42, "calibration"]) == pytest.approx(300, abs=45)
    assert len(after[42, "reserved"]) == pytest.approx(500, abs=50)
    assert not after[42, "reserved"] & after[42, "calibration"]
    assert after[42, "calibration"] != after[123, "calibration"]


def test_a_group_keeps_its_side_when_it_gains_rows():
    def sample(rows):
        patients = pd.Series([f"patient {row % 100}" for row in rows])
        found = make_sample(
            np.eye(5)[LABELS[rows]] + rows[:, None] * 1e-3, LABELS[rows] * 0, groups=patients
        )
        return replace(found, ids=IDS[rows])

    before, after = sides(sample(np.arange(300))), sides(sample(np.arange(1000)[::-1]))
    assert before == {key: ids & set(IDS[:300]) for key, ids in after.items()}


def test_a_class_of_two_reaches_both_sides():
    labels = np.repeat(np.arange(50), 2)
    for split in split_sample(Sample(no_scores(100), labels), Splitting(), 0.1).values():
        assert set(labels[split.calibration]) == set(labels[split.scored]) == set(range(50))
