from dataclasses import replace

import numpy as np

from humanprior.crowd.intake import make_sample
from humanprior.study.experiments.shift import graded_shift
from humanprior.study.from_sample import BACKBONE, tuned_from_sample
from humanprior.study.settings import Tuning
from humanprior.study.splits import Splitting
from tests.helpers import simulate


def test_methods_see_only_the_mildest_level_and_each_level_has_its_own_votes(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    world, severity = simulate(1200), np.arange(1200) % 2
    noisy = world.logits + 8 * severity[:, None] * np.random.default_rng(0).normal(size=(1200, 5))
    methods = {"temperature": {"method": "temperature", "target": "both"}, "hpc": {"method": "hpc"}}
    tuned = tuned_from_sample(
        "test",
        make_sample(noisy, votes=world.votes),
        target="votes",
        share=0.5,
        splitting=Splitting(seeds=[0]),
        tuning=Tuning(methods=methods),
        groups={},
    )

    def losses(tuned):
        table = graded_shift(tuned, BACKBONE, severity, 0.9)[0].shift
        return table.pivot_table("nll_human", "severity", "method")

    found = losses(tuned)
    assert found.loc[1, "hpc-shift-aware"] < 0.95 * found.loc[1, "hpc"]
    # Scaling the noisy level's logits changes no fit on the mildest, and so no figure there.
    sample = replace(tuned.study.sample, logits=noisy * (1 + severity[:, None]))
    changed = losses(replace(tuned, study=replace(tuned.study, backbones={BACKBONE: sample})))
    assert changed.loc[0, "hpc"] == found.loc[0, "hpc"]
    assert changed.loc[1, "hpc"] != found.loc[1, "hpc"]
