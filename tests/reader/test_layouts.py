"""Several files, nested exports and several questions each give all their votes, or a question."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import humanprior
from humanprior import InputError
from humanprior.reader.class_lists import read_classes
from humanprior.reader.datasets import Folders
from humanprior.reader.inputs import Files
from humanprior.reader.known import ClassesAndIds
from humanprior.reader.own_scores import OwnScores
from tests.helpers import simulate

WORLD, NAMES = simulate(40, 3, votes=3), np.array(["cat", "dog", "fox"])
IDS, PEOPLE = [f"im{row:02}.jpg" for row in range(40)], ["ana", "ben", "chi"]
SAID = pd.DataFrame(
    [np.repeat(NAMES, row) for row in WORLD.votes], pd.Index(IDS, name="id"), PEOPLE
)
LONG = SAID.melt(var_name="annotator", value_name="label", ignore_index=False).reset_index()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(WORLD.probs, SAID.index, NAMES).to_csv("s.csv")


def read(votes, has_scores=True):
    files = Files(probs="s.csv" if has_scores else None, votes=votes)
    return files.read(known=ClassesAndIds(partial=not has_scores))


def votes_of(found):
    ids = [name.rpartition("/")[2] for name in found.ids]
    return pd.DataFrame(found.votes.toarray(), ids, found.classes).loc[IDS, NAMES].to_numpy()


def as_json(content):
    Path("v.json").write_text(json.dumps(content))
    return "v.json"


def labelbox_label(who, answer):
    radio = {"feature_id": f"f{len(answer)}x", "name": answer, "value": answer.upper()}
    question = {"name": "Animal", "value": "animal", "radio_answer": radio}
    return {
        "label_kind": "Default",
        "id": f"{who}{answer}",
        "label_details": {"created_at": "2026-03-01T10:00:00Z", "created_by": f"{who}@example.org"},
        "performance_details": {"seconds_to_create": 4, "skipped": False},
        "annotations": {"objects": [], "classifications": [question], "relationships": []},
    }


def labelbox(item, answers):
    labels = [labelbox_label(*pair) for pair in answers.items()]
    row = {"id": f"cl{item[2:4]}q", "external_id": item, "row_data": f"https://example.org/{item}"}
    return {"data_row": row, "projects": {"clproject1": {"name": "Pets", "labels": labels}}}


BY_ITEM = SAID.to_dict("index")
NESTED = {
    "labelbox": [labelbox(*pair) for pair in BY_ITEM.items()],
    "annotator, item, record": {
        who: {item: {"label": x, "seconds": 2.5} for item, x in own.items()}
        for who, own in SAID.to_dict().items()
    },
    "item, annotator, record": {
        item: {who: {"label": x} for who, x in own.items()} for item, own in BY_ITEM.items()
    },
    "annotator, list": {
        who: own[["id", "label"]].to_dict("records") for who, own in LONG.groupby("annotator")
    },
    "wrapped": {"info": {"year": 2026}, "annotations": LONG.to_dict("records")},
    "map in a record": [{"image": item, "answers": own} for item, own in BY_ITEM.items()],
    "two lists": [
        {"image": item, "tags": [{"x": 1}, {"x": 2}], "workers": PEOPLE, "labels": [*own.values()]}
        for item, own in BY_ITEM.items()
    ],
    "coco": {"images": [{"id": x} for x in IDS], "annotations": LONG.to_dict("records")},
    "rows": LONG.to_numpy().tolist(),
    "columns": LONG.to_dict("list"),
}


@pytest.mark.parametrize("has_scores", [True, False])
@pytest.mark.parametrize("form", NESTED)
def test_nested_json_of_any_depth_gives_every_answer_with_its_annotator(form, has_scores):
    found = read(as_json(NESTED[form]), has_scores)
    np.testing.assert_array_equal(votes_of(found), WORLD.votes)
    assert len(set(found.answers.annotator)) == 3


COUNTS = pd.DataFrame(WORLD.votes, SAID.index, NAMES)
BESIDE = {
    "a total": COUNTS.add_prefix("n_").assign(n_total=3),
    "a count and a class": COUNTS.assign(count=3, label=WORLD.labels),
    "a count of raters": SAID.assign(n_annotators=3, gold=NAMES[WORLD.labels]),
    "names of raters": pd.DataFrame(
        {"annotators": "ana,ben,chi", "annotations": SAID.agg(",".join, axis=1)}
    ).assign(hard_label=NAMES[WORLD.labels]),
}


@pytest.mark.parametrize("has_scores", [True, False])
@pytest.mark.parametrize("form", BESIDE)
def test_what_sums_up_the_votes_is_not_read_with_them(form, has_scores):
    BESIDE[form].to_csv("v.csv")
    np.testing.assert_array_equal(votes_of(read("v.csv", has_scores)), WORLD.votes)


@pytest.mark.parametrize("heading", ["{who}_{what}", "{what}_{number}", "rater{number} {what}"])
def test_columns_for_two_questions_are_asked_about(heading):
    def headed(what):
        names = [heading.format(who=x, number=i, what=what) for i, x in enumerate(PEOPLE)]
        return SAID.set_axis(names, axis=1)

    headed("tone").join(headed("mood")[::-1].set_axis(SAID.index)).to_csv("v.csv")
    with pytest.raises(InputError, match="Say which"):
        read("v.csv")


def cvat(tags):
    box = '<box label="collar" xtl="1" ytl="1" xbr="5" ybr="5"/>'
    images = (
        f'<image name="{item}">{box}' + "".join(f'<tag label="{x}"/>' for x in own) + "</image>"
        for item, own in zip(IDS, tags, strict=True)
    )
    Path("v.xml").write_text(f"<annotations>{''.join(images)}</annotations>")
    return "v.xml"


def test_cvat_tags_are_read_and_several_on_an_image_are_refused():
    found = Files(probs="s.csv", labels=cvat(NAMES[WORLD.labels, None])).read()
    np.testing.assert_array_equal(found.labels, WORLD.labels)
    with pytest.raises(InputError, match="multi-label"):
        read(cvat(SAID.to_numpy()))


@pytest.mark.parametrize("has_scores", [True, False])
def test_a_file_for_each_rater_or_batch_and_a_folder_give_every_answer(has_scores, capsys):
    Path("raters").mkdir()
    for who in PEOPLE:
        SAID[who].rename("animal").to_csv(f"raters/{who}.csv")
    found = read("raters", has_scores)
    np.testing.assert_array_equal(votes_of(found), WORLD.votes)
    assert set(found.answers.annotator) == set(PEOPLE)
    assert capsys.readouterr().err.count("Read raters/") == 3
    # The first batch has neither every item nor every class.
    first = LONG["label"].ne("fox") & LONG["id"].lt(IDS[20])
    LONG[first].to_csv("a.csv", index=False)
    LONG[~first].to_csv("b.csv", index=False)
    np.testing.assert_array_equal(votes_of(read(["a.csv", "b.csv"], has_scores)), WORLD.votes)


def test_params_may_list_files_of_votes(tmp_path):
    for who in PEOPLE:
        SAID[who].to_csv(f"{who}.csv")
    data = OwnScores(kind="scores", probs={"m": "s.csv"}, votes=[f"{who}.csv" for who in PEOPLE])
    np.testing.assert_array_equal(
        votes_of(data.load_questions(Folders(tmp_path, tmp_path))[0].first), WORLD.votes
    )


def test_a_file_that_would_replace_all_of_another_is_refused():
    SAID.to_csv("a.csv")
    SAID.set_axis(SAID.index[::-1]).to_csv("b.csv")
    with pytest.raises(InputError, match="replace every earlier answer"):
        read(["a.csv", "b.csv"])


def test_no_option_keeps_only_its_last_value(cli):
    assert "takes one value" in cli("evaluate --probs s.csv --labels a.csv --labels b.csv", 2)


@pytest.mark.parametrize("heading", ["question", "zeta"])
@pytest.mark.parametrize("table", [LONG, SAID.reset_index()])
def test_a_column_that_tells_answers_apart_is_never_merged_away(table, heading):
    other = table.replace(dict(zip(NAMES, np.roll(NAMES, 1), strict=True)))
    other = other.rename(columns=dict(zip(PEOPLE, ["rater1", "rater2", "rater3"], strict=True)))
    both = [table.set_axis(other.columns, axis=1).assign(**{heading: "front"})]
    pd.concat([*both, other.assign(**{heading: "back"})]).to_csv("v.csv", index=False)
    with pytest.raises(InputError, match=f"'{heading}' tells apart") as error:
        read("v.csv", has_scores=False)
    whole, _, one, *_ = shlex.split(str(error.value).rpartition(": ")[2])
    assert len(read(whole, has_scores=False)) == 80
    np.testing.assert_array_equal(votes_of(read(one)), WORLD.votes)


def test_an_item_named_by_several_columns_joins_on_those_columns():
    parts = pd.DataFrame({"doc": np.arange(40) // 4, "system": [*"abcd"] * 10}, SAID.index)
    parts.join(pd.DataFrame(WORLD.probs, SAID.index, NAMES)).to_csv("s.csv", index=False)
    LONG.join(parts, on="id").drop(columns="id")[::-1].to_csv("v.csv", index=False)
    np.testing.assert_array_equal(read("v.csv::item=doc,system").votes.toarray(), WORLD.votes)


def test_every_command_asks_about_minus_one(cli):
    LONG.assign(label=LONG["label"].map({"cat": -1, "dog": 0, "fox": 1})).to_csv("v.csv")
    assert "could be a class or a gap" in cli("prior --votes v.csv --out p.prior", 2)
    Path("classes.txt").write_text("-1\n0\n1\n")
    cli("prior --votes v.csv --classes classes.txt --out p.prior")
    expected = humanprior.human_prior(WORLD.votes).matrix
    np.testing.assert_allclose(humanprior.load("p.prior").matrix, expected)


@pytest.mark.parametrize(
    "frame",
    [LONG.set_axis(["image", "worker_id", "answer"], axis=1), SAID, SAID.reset_index()],
)
def test_python_reads_a_data_frame_as_the_command_reads_a_file(frame):
    found = humanprior.consensus(votes=frame)
    expected = humanprior.consensus(votes=LONG)
    pd.testing.assert_frame_equal(found.class_probs, expected.class_probs, check_names=False)


@pytest.mark.parametrize("name", ["c.txt", "c.csv"])
@pytest.mark.parametrize("line", ["{i} {name}", "{name} {i}", "{i}: {name}", "{name}\t{i}"])
def test_a_class_list_may_number_its_names(name, line):
    lines = [line.format(i=i, name=x) for i, x in enumerate(["cat", "sea lion", "dog"])]
    Path(name).write_text("\n".join(lines[::-1]))
    assert read_classes(name).names == ("cat", "sea lion", "dog")


def test_names_that_end_in_numbers_stay_whole():
    Path("c.txt").write_text("grade 2\ngrade 1\ngrade 3\n")
    assert read_classes("c.txt").names == ("grade 2", "grade 1", "grade 3")
