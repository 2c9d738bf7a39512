from dataclasses import replace

import pytest

from humanprior.io.settings import read_yaml
from humanprior.paper import measures
from humanprior.paper.claims import NOT_RUN, claims
from humanprior.study.experiments import conformal, evaluate
from humanprior.study.experiments.results import Results
from tests.experiments.small_study import small_study
from tests.helpers import ROOT


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="module")
def results(tuned):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        sets = conformal.run(tuned, conformal.ConformalSettings(coverage=[0.9]))
        return Results({"evaluate": evaluate.run(tuned), "conformal": sets})


def not_run(results, specs):
    table = claims(results, specs).claims
    return set(table[table["verdict"] == NOT_RUN]["claim"])


def test_a_claim_without_its_experiment_is_not_run_and_names_a_real_preset(results, tuned):
    specs = tuned.study.prior_specs
    assert not_run(results.plus("conformal", None), specs) - not_run(results, specs) == {
        "Conformal sets are smaller than after temperature, at the same coverage",
        "Conformal sets are four times as coherent",
    }
    table = claims(results, specs).claims
    assert set(table["preset"]) <= {"", *read_yaml(ROOT / "params.yaml")["studies"]}
    assert table.query("paper == 8000")["value"].tolist() == [pytest.approx(608_072, abs=1)]
    assert measures.annotations_needed({}, 10, 0.1, 0.01).value == pytest.approx(608_072 / 4, abs=1)


def test_a_claim_about_labels_is_not_run_without_labels(data):
    tuned = small_study(data, labels=False)
    skipped = not_run(Results({"evaluate": evaluate.run(tuned)}), tuned.study.prior_specs)
    assert "HPC lowers ECE against labels, from the raw model" in skipped
    assert "HPC lowers NLL against votes, from the raw model" not in skipped


@pytest.mark.parametrize(
    ("experiment", "table", "column"),
    [
        ("evaluate", "gains", "gain"),
        ("evaluate", "gains", "reference"),
        ("evaluate", "scores", "ece"),
        ("evaluate", "groups", "ece"),
        ("conformal", "conformal", "coherence"),
    ],
)
def test_a_renamed_column_fails(results, tuned, experiment, table, column):
    result = results.by_name[experiment]
    renamed = replace(result, **{table: getattr(result, table).rename(columns={column: "other"})})
    with pytest.raises(KeyError, match=column):
        claims(results.plus(experiment, renamed), tuned.study.prior_specs)


def test_the_spec_and_not_the_shown_kind_says_that_a_prior_is_human(results, tuned):
    found, specs = results.evaluation, tuned.study.prior_specs
    pets = {"0": "cat", "1": "dog"}
    named = found.prior.replace({"true_class": pets, "reported_class": pets})
    relabelled = replace(found, prior=named, about=found.about.assign(main_prior_kind="any text"))
    results, claim = results.plus("evaluate", relabelled), "People take a cat for a dog"
    assert claim not in not_run(results, specs)
    assert claim in not_run(results, {"human": specs["human"].model_copy(update={"top_k": 2})})
