from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from humanprior import HPC, centroid_prior, human_prior
from humanprior.data.from_python import make_sample
from humanprior.experiments.recommend import recommend
from humanprior.experiments.refit import refit
from humanprior.study.from_sample import tuned_from_sample
from humanprior.study.settings import Tuning
from humanprior.study.splits import Splitting
from tests.helpers import simulate

TEMPERATURE = "temperature on votes"
METHODS = pd.DataFrame(
    [
        (TEMPERATURE, "temperature", "votes", "", False),
        ("hpc, other prior", "hpc", "votes", "other", False),
        ("hpc", "hpc", "votes", "human", False),
        ("auto", "auto", "votes", "human", False),
        ("auto on labels", "auto", "labels", "human", False),
        ("stacked", "auto", "votes", "human", True),
        ("pooled", "pooled", "votes", "human", False),
        ("ensemble", "rival", "", "", False),
    ],
    columns=["label", "method", "target", "prior", "features"],
)


def choose(gains, half_width=0.01):
    """Another backbone has the opposite gains."""
    table = pd.DataFrame(
        {"backbone": backbone, "method": method, "gain": sign * gain}
        for backbone, sign in (("mine", 1), ("other", -1))
        for method, gain in ({TEMPERATURE: 0.0} | gains).items()
    )
    table = table.assign(against="votes", reference=TEMPERATURE, low=table["gain"] - half_width)
    facts = SimpleNamespace(featured="mine", target="votes", main_prior="human")
    return recommend(SimpleNamespace(facts=facts, gains=table, methods=METHODS))


@pytest.mark.parametrize(
    ("half_width", "method"), [(0.005, "auto"), (0.02, "hpc"), (0.06, TEMPERATURE)]
)
def test_the_simplest_within_the_best_ones_interval_wins(half_width, method):
    choice = choose({"hpc": 0.04, "hpc, other prior": 0.041, "auto": 0.05}, half_width)
    assert (choice.method, choice.best) == (method, "auto")


def test_a_gain_of_rounding_size_is_a_tie_even_if_it_is_significant():
    assert choose({"hpc": 2e-6, "auto": 3e-6}, half_width=1.5e-6).method == TEMPERATURE


@pytest.mark.parametrize("other", ["stacked", "pooled", "ensemble"])
def test_a_second_model_is_mentioned_if_better_and_never_recommended(other):
    choice = choose({"hpc": 0.04, "auto on labels": 0.5, other: 0.3})
    assert (choice.method, choice.with_second_model) == ("hpc", other)
    assert choose({"hpc": 0.04, other: 0.03}).with_second_model is None


@pytest.mark.filterwarnings("ignore::humanprior.errors.CalibrationWarning")
def test_the_refit_and_its_prior_use_every_row():
    world = simulate(300, 4)
    methods = {name: Tuning().methods[name] for name in ("temperature", "hpc")}
    tuned = tuned_from_sample(
        "test",
        make_sample(world.logits, world.labels, votes=world.votes, features=world.features),
        target="votes",
        share=0.3,
        splitting=Splitting(seeds=[1]),
        tuning=Tuning(methods=methods),
        groups={},
    )
    direct = HPC(prior=human_prior(world.votes, world.labels), target="votes")
    direct.fit(world.logits, world.labels, votes=world.votes)
    shipped = refit(tuned.study, tuned.variants["hpc"])
    np.testing.assert_allclose(shipped.prior_.matrix, direct.prior_.matrix)

    proxy = refit(tuned.study, tuned.variants["hpc, centroid prior"])
    whole = HPC(prior=centroid_prior(world.features, world.labels), target="votes")
    whole.fit(world.logits, world.labels, votes=world.votes)
    np.testing.assert_allclose(proxy.prior_.matrix, whole.prior_.matrix, atol=1e-6)
