"""Inputs with a plausible wrong reading. Each is read rightly or refused."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import humanprior
from humanprior import HPC, InputError, Prior, evaluate
from tests.helpers import simulate

pytestmark = pytest.mark.filterwarnings("ignore:The first row:humanprior.CalibrationWarning")

WORLD, NAMES, ORDER = simulate(60, 3, votes=3), np.array(["cat", "dog", "fox"]), [2, 0, 1]
LOGITS, TRUTH = pd.DataFrame(WORLD.logits, columns=NAMES), NAMES[WORLD.labels]
ANSWERS = np.array([np.repeat([0, 1, 2], row) for row in WORLD.votes])
LONG = pd.DataFrame(
    {"item": np.repeat(range(60), 3), "annotator": [*"abc"] * 60, "label": NAMES[ANSWERS].ravel()}
)
RIGHT = evaluate(WORLD.logits, WORLD.labels, votes=WORLD.votes)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LOGITS.to_csv("z.csv", index=False)
    for name, values in {"z": WORLD.logits, "y": WORLD.labels}.items():
        np.save(name, values)
    HPC().fit(LOGITS, votes=WORLD.votes).save("m.hpc")


def saved(frame, name="t.csv", index=False):
    frame.to_csv(name, index=index)
    return name


def figures(cli, flags):
    return json.loads(cli(f"evaluate {flags} --json"))


BY_RATER = pd.DataFrame(NAMES[ANSWERS], columns=["rater1", "rater2", "rater3"])


@pytest.mark.parametrize(
    ("frame", "selector"),
    [
        (LONG.assign(true_label=np.repeat(TRUTH, 3), rt=0.5), ""),
        (LONG.assign(votes=np.arange(180)), "::item,annotator,label"),
        (LONG.rename(columns={"annotator": "participant"}).assign(trial=np.arange(180) + 5), ""),
        (LONG.assign(item=LONG["item"] + 1), ""),
        (BY_RATER.assign(label_true=TRUTH), ""),
        (BY_RATER.set_axis(["Ana", "Ben", "Chi"], axis=1).assign(majority=TRUTH), ""),
    ],
)
def test_only_the_answers_count_as_votes(cli, frame, selector):
    found = figures(
        cli, f"--logits {saved(LOGITS, 'i.csv', True)} --votes {saved(frame)}{selector}"
    )
    assert found["nll_human"] == pytest.approx(RIGHT["nll_human"])


@pytest.mark.parametrize(
    ("frame", "flags", "message"),
    [
        (
            LONG.assign(guess=LONG["label"], label=np.repeat(TRUTH, 3)),
            "--logits z.csv --votes",
            "'label' or in column 'guess'",
        ),
        (LONG.assign(item=LONG["item"] + 1)[:-3], "--logits z.csv --votes", "from 0 or from 1"),
        (
            pd.DataFrame(ANSWERS, columns=["Ana", "Ben", "Chi"]),
            "--logits z.npy --votes",
            "--votes-layout",
        ),
        (LOGITS.assign(loss=WORLD.probs[:, 0]), "--labels y.npy --logits", "with column 'loss' or"),
        (LOGITS, "--labels y.npy --id-column uuid --logits", "No input has a column 'uuid'"),
        (LOGITS.iloc[:, ORDER], "--labels y.npy --calibrator m.hpc --logits", "--classes"),
    ],
)
def test_what_has_two_readings_is_refused(cli, frame, flags, message):
    assert message in cli(f"evaluate {flags} {saved(frame)}", 2)


@pytest.mark.parametrize("header", [[1, 2], [1, 0], [-1, 1]])
def test_a_header_of_two_numbers_is_no_row(cli, header):
    humanprior.Temperature().fit(WORLD.logits[:, :2], WORLD.labels == 1).save("two.hpc")
    scores = saved(LOGITS.iloc[:, :2].set_axis(header, axis=1))
    command = f"apply two.hpc --logits {scores} --out o.csv"
    with pytest.raises(humanprior.CalibrationWarning, match="The calibrator has no class names"):
        cli(command)
    with warnings.catch_warnings(action="ignore", category=humanprior.CalibrationWarning):
        assert "60 rows" in cli(command)


def test_a_counter_called_id_does_not_beat_another_id(cli):
    scores = saved(LOGITS.assign(id=range(60)), "s.csv")
    labels = saved(pd.DataFrame({"id": range(60), "image_id": range(60)[::-1], "label": TRUTH}))
    assert "t.csv::item=image_id" in cli(f"evaluate --logits {scores} --labels {labels}", 2)


def test_numbered_annotators_before_the_items_are_not_the_items(cli):
    scores = saved(LOGITS.assign(id=range(60)), "s.csv")
    votes = LONG.assign(annotator=[11, 12, 13] * 60)[["annotator", "item", "label"]]
    votes.to_csv("v.csv", index=False, header=False)
    found = figures(cli, f"--logits {scores} --votes v.csv")
    assert found["nll_human"] == pytest.approx(RIGHT["nll_human"], rel=1e-5)


def test_answers_that_never_repeat_are_no_classes(cli):
    votes = saved(LONG.assign(label=[f"remark {i}" for i in range(len(LONG))]))
    assert "look like ids" in cli(f"prior --votes {votes}::item,annotator,label --out p.prior", 2)


@pytest.mark.usefixtures("on_seen_rows")
def test_classes_say_what_positions_mean_beside_a_calibrator(cli):
    calibrator, moved = humanprior.load("m.hpc"), np.argsort(ORDER)[WORLD.labels]
    expected = evaluate(LOGITS, WORLD.labels, votes=WORLD.votes, calibrator=calibrator)
    found = evaluate(
        WORLD.logits[:, ORDER],
        moved,
        votes=WORLD.votes[:, ORDER],
        classes=NAMES[ORDER],
        calibrator=calibrator,
    )
    assert found == pytest.approx(expected)
    np.savez("all", logits=WORLD.logits[:, ORDER], labels=moved)
    Path("names.txt").write_text("\n".join(NAMES[ORDER]))
    flags = "--calibrator m.hpc --logits all.npz --labels all.npz --classes names.txt"
    assert figures(cli, flags)["nll"] == pytest.approx(expected["nll"])
    with pytest.raises(InputError, match="classes="):
        evaluate(LOGITS.iloc[:, ORDER], moved, calibrator=calibrator)


def test_names_and_ids_beside_an_array_or_in_a_class_table_are_used(cli):
    ids, shuffle = (
        np.array([f"i{row}" for row in range(60)]),
        np.random.default_rng(0).permutation(60),
    )
    np.savez("votes", votes=NAMES[ANSWERS][shuffle], ids=ids[shuffle])
    np.savez("labels", labels=np.argsort(ORDER)[WORLD.labels], classes=NAMES[ORDER].astype("S"))
    assert figures(
        cli, f"--logits {saved(LOGITS.assign(id=ids))} --votes votes.npz --labels labels.npz"
    ) == pytest.approx(RIGHT)
    np.save("truth", TRUTH)
    for table in (pd.DataFrame({"id": ORDER, "name": NAMES[ORDER]}), pd.Series(NAMES)):
        assert figures(cli, f"--logits z.npy --labels truth.npy --classes {saved(table)}")[
            "nll"
        ] == pytest.approx(RIGHT["nll"])


@pytest.mark.parametrize(
    "names",
    [["v-neck", "crew", "x-large"], ["class_1", "class_2", "class_3"], ["p_a", "p_b", "other"]],
)
def test_class_names_that_look_prefixed_survive(cli, names):
    np.save("truth", np.array(names)[WORLD.labels])
    assert figures(cli, f"--logits {saved(LOGITS.set_axis(names, axis=1))} --labels truth.npy")[
        "nll"
    ] == pytest.approx(RIGHT["nll"])


def test_booleans_match_classes_called_true_and_false(cli):
    np.save("truth", WORLD.logits[:, 0] > WORLD.logits[:, 1])
    assert (
        figures(
            cli,
            f"--logits {saved(LOGITS.iloc[:, :2].set_axis([True, False], axis=1))} --labels "
            "truth.npy",
        )["accuracy"]
        == 1
    )


@pytest.mark.usefixtures("on_seen_rows")
def test_a_parquet_list_is_nameless_and_other_nesting_is_passed_over(cli):
    pd.DataFrame(
        {"model_output": list(WORLD.logits), "meta": [{"a": 1}] * 60, "label": TRUTH}
    ).to_parquet("t.parquet")
    expected = figures(cli, "--calibrator m.hpc --logits z.npy --labels y.npy")
    for name in ("t.parquet", "t.parquet::model_output"):
        assert (
            figures(cli, f"--calibrator m.hpc --logits {name} --labels t.parquet::label")
            == expected
        )


def test_a_prior_table_is_aligned_by_its_row_names(cli):
    matrix = np.array([[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.3, 0.1, 0.6]])
    named, plain = pd.DataFrame(matrix, NAMES, NAMES), pd.DataFrame(matrix)
    for frame in (named.iloc[ORDER], named.iloc[:, ORDER], plain.iloc[ORDER], plain.iloc[:, ORDER]):
        np.testing.assert_allclose(
            HPC(Prior(frame), smoothing=0).fit(LOGITS, votes=WORLD.votes).prior_, matrix
        )
        cli(
            f"fit --method hpc --logits z.csv --labels y.npy --prior {saved(frame, index=True)} "
            "--set smoothing=0 --out p.hpc"
        )
        np.testing.assert_allclose(humanprior.load("p.hpc").prior_, matrix)


def test_pandas_indexes_in_another_order_are_refused_everywhere():
    labels, shuffled = pd.Series(WORLD.labels), pd.DataFrame(WORLD.votes)[::-1]
    for call in (
        lambda: humanprior.human_prior(shuffled, labels),
        lambda: humanprior.neighbour_prior(shuffled, labels),
        lambda: evaluate(LOGITS, labels, features=shuffled),
        lambda: evaluate(LOGITS[1:59], labels[2:]),
    ):
        with pytest.raises(InputError, match="another order"):
            call()


def test_settings_are_typed_and_no_input_is_overwritten(cli):
    cli("conformalize --logits z.npy --labels y.npy --score aps --set randomised=False --out s.hpc")
    assert humanprior.load("s.hpc").randomised is False
    assert "randomised" in cli(
        "conformalize --logits z.npy --labels y.npy --set randomised=no --out s.hpc", 2
    )
    assert "also an input" in cli("export m.hpc --out m.hpc", 2)
