"""A study of stored scores runs every stage for each label, and ships one calibrator."""

import json

import numpy as np
import pandas as pd
import pytest

import humanprior
from tests.pipeline.project import Project
from tests.questions.test_several import LABELS, tags


@pytest.mark.slow
def test_a_multi_label_study_ships_one_calibrator_and_a_report_for_each_label(tmp_path):
    project, labels = Project.create(tmp_path, "own-scores"), LABELS[1:]
    for table, name in zip(tags(300, 0), ("logits", "votes"), strict=True):
        table[labels].to_csv(tmp_path / f"inputs/{name}.csv")
    project.set(study__data__multi_label=True, split__seeds=[1], consensus={"run": False})
    project.dvc("repro")
    out, new = tmp_path / "artifacts/own-scores", tags(50, 1)[0][labels]
    found = humanprior.load(out / "bundle/calibrator.hpc").predict_proba(new)
    own = humanprior.load(out / "bundle/2-_travel/calibrator.hpc")
    np.testing.assert_allclose(
        found[:, 1], own.predict_proba(np.c_[np.zeros(50), new["=travel"]])[:, 1]
    )
    assert [*json.loads((out / "shipped/metrics.json").read_text())] == labels
    assert set(pd.read_csv(out / "alpha.csv")["question"]) == {"money", "'=travel"}
    assert "2-_travel/index.html" in (tmp_path / "reports/own-scores/index.html").read_text()
