import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from humanprior import HPC, centroid_prior, human_prior, load
from humanprior.cli.main import main
from humanprior.core.errors import InputError
from humanprior.crowd.intake import make_sample
from humanprior.study.experiments import conformal, evaluate
from humanprior.study.experiments.gains import Losses, accuracy_drops, gains
from humanprior.study.experiments.results import Results
from humanprior.study.from_sample import tuned_from_sample
from humanprior.study.recommend import recommend
from humanprior.study.settings import Shipping, Tuning
from humanprior.study.shipping import ship
from humanprior.study.splits import Splitting
from humanprior.study.tuning import row_named
from tests.helpers import simulate

RAW, TEMPERATURE = "uncalibrated", "temperature on votes"
METHODS = pd.DataFrame(
    [
        (TEMPERATURE, "temperature", "votes", "", False),
        ("hpc, other prior", "hpc", "votes", "other", False),
        ("hpc", "hpc", "votes", "human", False),
        ("auto", "auto", "votes", "human", False),
        ("constant", "constant", "votes", "", False),
        ("auto on labels", "auto", "labels", "human", False),
        ("hpc-no-votes", "hpc-no-votes", "votes", "other", False),
        ("stacked", "auto", "votes", "human", True),
        ("pooled", "pooled", "votes", "human", False),
        ("ensemble", "rival", "", "", False),
    ],
    columns=["label", "method", "target", "prior", "features"],
)


def choose(losses, rows=2000, new_errors=None):
    """Each loss is a number or one for each row. `new_errors` counts a method's spoiled rows."""
    table = pd.DataFrame({RAW: 2.0} | losses, index=range(rows))
    errors = pd.DataFrame({m: np.arange(rows) < (new_errors or {}).get(m, 0) for m in table}) * 1.0
    every = np.arange(rows)
    return recommend(
        SimpleNamespace(
            facts=SimpleNamespace(
                featured="mine", target="votes", main_prior="human", scored_rows=rows
            ),
            methods=METHODS,
            summary=table.mean()
            .rename("mean")
            .rename_axis("method")
            .reset_index()
            .assign(backbone="mine", metric="nll_human"),
            pairs=gains([Losses(0, every, table)], rows, "votes", True).assign(backbone="mine"),
            accuracy_drops=accuracy_drops([Losses(0, every, errors)], rows).assign(limit=0.0025),
        )
    )


@pytest.mark.parametrize(
    ("hpc", "method"),
    [(0.906, "hpc"), (0.930, "auto"), (0.906 + np.resize([0.5, -0.5], 2000), "auto")],
    ids=["shown small", "large", "small but not shown"],
)
def test_a_simpler_method_wins_only_if_it_is_shown_to_be_close(hpc, method):
    choice = choose({TEMPERATURE: 1.5, "hpc": hpc, "hpc, other prior": hpc, "auto": 0.904})
    assert (choice.method, choice.best) == (method, "auto")


@pytest.mark.parametrize(("ruined", "sound"), [(TEMPERATURE, "auto"), ("auto", TEMPERATURE)])
def test_a_method_that_is_catastrophic_on_one_row_is_no_tie(ruined, sound):
    losses = {ruined: np.r_[50, np.full(29, 0.3)], sound: 0.46}
    assert choose({RAW: 5.0} | losses, rows=30).method == sound


@pytest.mark.parametrize(("rows", "method"), [(30, "auto"), (2000, TEMPERATURE)])
def test_a_lead_that_one_row_could_undo_does_not_beat_the_safest(rows, method):
    assert choose({TEMPERATURE: 0.01, "auto": 0.05}, rows).method == method


@pytest.mark.parametrize(("spoiled", "method"), [(7, "hpc"), (28, TEMPERATURE)])
def test_the_accuracy_limit_holds_beyond_noise(spoiled, method):
    choice = choose({TEMPERATURE: 1.0, "hpc": 0.8}, new_errors={"hpc": spoiled})
    assert (choice.method, choice.less_accurate) == (method, None if method == "hpc" else "hpc")


def test_nothing_worse_than_the_raw_model_is_recommended():
    assert choose({TEMPERATURE: 2.001, "auto": 2.1, "constant": 3.0}).method == RAW
    assert choose({TEMPERATURE: 2.001, "auto": 1.999}).method == "auto"


@pytest.mark.parametrize(
    ("constant", "spoiled", "method"),
    [(1.001, 0, TEMPERATURE), (0.9, 0, "constant"), (0.9, 100, TEMPERATURE)],
)
def test_the_constant_must_be_clearly_best_and_keep_accuracy(constant, spoiled, method):
    losses = {TEMPERATURE: 1.0, "constant": constant}
    assert choose(losses, new_errors={"constant": spoiled}).method == method


@pytest.mark.parametrize("other", ["stacked", "pooled", "ensemble"])
def test_a_second_model_is_mentioned_if_better_and_never_recommended(other):
    choice = choose({"hpc": 0.9, "auto on labels": 0.5, other: 0.7})
    assert (choice.method, choice.with_second_model) == ("hpc", other)
    assert choose({"hpc": 0.9, other: 0.95}).with_second_model is None


def test_ship_method_names_an_entry_or_a_row():
    def named(name):
        return row_named(name, Tuning(), ["matrix"], "votes", ("votes", "labels"), ["other"])

    assert named("temperature") == TEMPERATURE
    for label in (RAW, "bcts on labels", "hpc, other prior"):
        assert named(label) == label
    for name, words in {"atuo": "mean 'auto'", "matrix": "skips", "pooled": "second"}.items():
        with pytest.raises(InputError, match=words):
            named(name)


def test_a_skip_that_cannot_be_obeyed_is_refused():
    with pytest.raises(InputError, match="cannot be skipped"):
        Tuning().check_skip(["hpc"])


@pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")
def test_a_scrambled_model_stops_compare_or_ships_with_its_findings(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr("humanprior.study.comparison.Comparison.completed", lambda *x: x[1])
    world = simulate(400, 4)
    logits = np.roll(world.logits, 1, axis=1)
    np.save("logits.npy", logits)
    np.save("labels.npy", world.labels)
    methods = {name: Tuning().methods[name].model_dump() for name in ("temperature", "hpc")}
    params = {"tune": {"methods": methods}, "split": {"seeds": [1]}, "ship": {"method": RAW}}
    (tmp_path / "params.yaml").write_text(json.dumps(params))
    command = ["compare", "--logits=logits.npy", "--labels=labels.npy", "--params=params.yaml"]
    with pytest.raises(SystemExit, match="2"):
        main([*command, "--out=report"])
    assert not (tmp_path / "report").exists()

    main([*command, "--out=report", "--ship-anyway"])
    shipped, page = load("report/calibrator.hpc"), (tmp_path / "report/report.md").read_text()
    raw = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(shipped.predict_proba(logits), raw, atol=1e-6)
    assert "another order" in shipped.findings_[0]
    assert any("adds nothing" in text for text in shipped.findings_)
    closing = "".join(f"Finding: {text}\n" for text in shipped.findings_) + "Use it"
    assert closing in capsys.readouterr().out
    assert page.index("another order") < page.index("use the model as it is")


@pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")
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
    tables = {"evaluate": evaluate.run(tuned)}
    shipped, _ = ship(tuned, Results(tables, "hpc"), Shipping())
    np.testing.assert_allclose(shipped.prior_.matrix, direct.prior_.matrix)

    proxy, _ = ship(tuned, Results(tables, "hpc, centroid prior"), Shipping())
    whole = HPC(prior=centroid_prior(world.features, world.labels).matrix, target="votes")
    whole.fit(world.logits, world.labels, votes=world.votes)
    np.testing.assert_allclose(proxy.prior_.matrix, whole.prior_.matrix, atol=1e-6)


@pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")
def test_the_per_class_keys_reach_the_decisions(tuned):
    goal = Shipping(max_error=0.2, per_class=True, method="hpc")
    results = Results({"evaluate": evaluate.run(tuned)}, "hpc")
    assert ship(tuned, results, goal)[0].per_class
    plain, by_class = (
        conformal.run(tuned, conformal.ConformalSettings(coverage=[0.9], per_class=flag)).conformal
        for flag in (False, True)
    )
    assert not plain["set_size"].equals(by_class["set_size"])


def test_no_score_chooses_the_method_that_rests_on_an_assumption():
    assert choose({TEMPERATURE: 1.0, "hpc-no-votes": 0.5}).method == TEMPERATURE
