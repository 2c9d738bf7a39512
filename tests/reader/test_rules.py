"""The reader's rules, on tables drawn from a seed, and then changed as users change them."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_softmax, softmax

from humanprior import InputError
from humanprior.core.findings import collecting, quietly
from humanprior.metrics.evaluation import score_sample
from humanprior.reader.inputs import Files
from humanprior.reader.other_tables import read_image_paths
from tests.reader.saved_files import read

NAMES = np.array(["ash", "beech", "cedar", "elm", "fir"])
PEOPLE = ["Ines", "Jo", "Kofi", "Lena", "Mo", "Nour"]
SPELLINGS = {
    "paths": lambda i: f"plot {i % 7}/tree_{i}.jpg",
    "decimal": lambda i: f"{i // 20 + 1}.{i % 20 + 1}",
    "signed": lambda i: str((i * 2654435761) % 2**32 - 2**31),
    "one letter": lambda i: f"{1000 + i}{'b' * (i == 17)}",
    "late text": lambda i: str(5000 + i) if i < 260 else f"x-{i}",
    "dotted": lambda i: f"1.3.6.1.{9000 + i}.4",
    "zeros": lambda i: f"{i + 1:05}",
    "long": lambda i: str(10**18 + i),
}
UNRELATED = {
    "blocks": lambda rng, n: np.arange(n) // (n // 2 + 9),
    "late flag": lambda rng, n: 1 * (np.arange(n) > n - 9),
    "rating": lambda rng, n: rng.integers(1, 4, n),
    "seconds": lambda rng, n: rng.gamma(2, 9, n).round(2),
    "noise": lambda rng, n: rng.normal(0, 2, n).round(3),
    "share": lambda rng, n: rng.random(n).round(3),
    "width": lambda rng, n: rng.integers(200, 900, n),
    "truth value": lambda rng, n: rng.random(n) < 0.5,
    "words": lambda rng, n: rng.choice(["north", "south", "east"], n),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Study:
    def __init__(self, seed, n=330, k=None):
        self.rng = rng = np.random.default_rng(seed)
        self.k, self.n = k or rng.integers(2, 6), n
        self.names, self.truth = NAMES[: self.k], rng.choice(self.k, n, p=self.mix())
        self.logits = (rng.normal(0, 1.5, (n, self.k)) + 3 * np.eye(self.k)[self.truth]).round(4)
        slips = rng.integers(0, self.k, (n, self.k + 1))
        self.answers = np.where(rng.random(slips.shape) < 0.8, self.truth[:, None], slips)
        self.ids = [f"t{i}.png" for i in range(n)]

    def mix(self):
        return np.r_[0.7, np.full(self.k - 1, 0.3 / (self.k - 1))]

    def scores(self, role="logits"):
        values = self.logits if role == "logits" else softmax(self.logits, axis=1)
        return pd.DataFrame(values, columns=self.names)

    def targets(self, layout, said):
        """The table with the item's row as its index, and the targets that it stands for."""
        votes = np.eye(self.k, dtype=int)[self.answers].sum(axis=1)
        wide = pd.DataFrame(said[self.answers], columns=PEOPLE[: self.k + 1])
        tables = {
            "labels": pd.DataFrame({"tree": said[self.truth]}),
            "counts": pd.DataFrame(votes, columns=self.names),
            "annotators": wide,
            "long": wide.melt(var_name="worker", value_name="tree", ignore_index=False),
        }
        return tables[layout], np.eye(self.k)[self.truth] if layout == "labels" else votes

    def nll(self, targets):
        shares = targets / targets.sum(axis=1, keepdims=True)
        return pytest.approx(-(shares * log_softmax(self.logits, axis=1)).sum(axis=1).mean())

    def save(self, table, name, heading="image"):
        table = table.copy()
        table.insert(0, heading, np.array(self.ids)[table.index])
        table.to_csv(name, index=False)
        return name


def nll(options=None, **files):
    with quietly():
        figures = score_sample(read(options, **files)).summary()
    return figures.get("nll", figures.get("nll_human"))


def options_of(error):
    return [x for x in shlex.split(str(error).rpartition(": ")[2]) if x != "or"]


@pytest.mark.parametrize("draws", [25, pytest.param(200, marks=pytest.mark.slow)])
@pytest.mark.parametrize("layout", ["labels", "counts", "annotators", "long"])
def test_order_spelling_and_an_unrelated_column_change_nothing_or_are_named(layout, draws):
    for seed in range(draws):
        study = Study(seed)
        rng, role = study.rng, ["logits", "probs"][seed % 2]
        study.ids = list(map(SPELLINGS[rng.choice(list(SPELLINGS))], range(study.n)))
        targets, right = study.targets(layout, [study.names, np.arange(study.k)][rng.integers(2)])
        tables, heading = [study.scores(role), targets], rng.choice(["id", "image", "stem_ref"])
        for i, table in enumerate(tables):
            keys = [rng.random(len(table)), study.truth[table.index], np.arange(len(table))]
            tables[i] = table.iloc[np.argsort(keys[rng.integers(3)], kind="stable")]
        kind, changed = rng.choice(list(UNRELATED)), tables[rng.integers(2)]
        if has_extra := seed % 3:
            place = rng.integers(changed.shape[1] + 1)
            changed.insert(place, "zeta", UNRELATED[kind](rng, len(changed)))
        files = {role: study.save(tables[0], "s.csv", heading)}
        files["labels" if layout == "labels" else "votes"] = study.save(tables[1], "t.csv", heading)
        try:
            found = nll(**files)
        except InputError as error:
            found = str(error)
        # Numbers that are mostly 0 could be counts too, whatever else the file holds.
        doubts = ["--votes-layout", *["zeta"] * bool(has_extra)]
        is_named = isinstance(found, str) and any(doubt in found for doubt in doubts)
        assert is_named or found == study.nll(right), (seed, kind)


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("width", [3, 30])
def test_ids_join_whatever_they_look_like(spelling, width):
    study = Study(0, k=3)
    study.ids = list(map(SPELLINGS[spelling], range(study.n)))
    absent = pd.DataFrame(study.rng.normal(0, 1.5, (study.n, width - 3))).add_prefix("other ")
    scores = study.scores().join(absent.round(4))
    labels = study.save(study.targets("labels", study.names)[0][::-1], "t.csv", "ref")
    with quietly():
        found = read(logits=study.save(scores, "s.csv", "case"), labels=labels)
    np.testing.assert_array_equal(found.labels, study.truth)
    np.testing.assert_array_equal(found.logits, scores)
    assert found.ids.tolist() == study.ids


def test_a_stray_column_is_asked_about_also_where_decimal_ids_are_found_late():
    study = Study(0, k=4)
    study.ids = list(map(SPELLINGS["decimal"], range(study.n)))
    scores = study.scores().assign(zeta=UNRELATED["seconds"](study.rng, study.n))
    votes = study.save(study.targets("long", study.names)[0], "t.csv")
    with pytest.raises(InputError, match="'zeta' could be a class"):
        read(logits=study.save(scores, "s.csv"), votes=votes)


def test_decimal_ids_join_across_locales():
    study = Study(0)
    study.ids = list(map(SPELLINGS["decimal"], range(study.n)))
    scores = study.save(study.scores("probs"), "s.csv", "case")
    study.ids = [text.replace(".", ",") for text in study.ids]
    labels = study.save(study.targets("labels", study.names)[0][::-1], "t.csv", "case")
    np.testing.assert_array_equal(read(probs=scores, labels=labels).labels, study.truth)


def test_a_label_on_each_answer_joins_on_the_item_and_must_agree():
    study = Study(1)
    table = study.targets("long", study.names)[0]
    table = table.assign(n=range(len(table)), gold=study.names[study.truth[table.index]])
    files = {"logits": study.save(study.scores(), "s.csv"), "labels": "t.csv::gold"}
    study.save(table, "t.csv")
    np.testing.assert_array_equal(read(**files).labels, study.truth)
    with pytest.raises(InputError, match="repeated ids"):
        read(**files | {"labels": "t.csv::tree"})


@pytest.mark.parametrize("role", ["labels", "votes"])
@pytest.mark.parametrize(
    ("heading", "kept", "void"),
    [("state", "Submitted", "Draft"), ("is_discarded", 0, 1), ("qa:tainted", "", "TRUE"),
     ("approved", "yes", "no"), ("review", "ok", "rejected")],
)  # fmt: skip
def test_void_answers_are_left_out_and_counted(role, heading, kept, void, capsys):
    study = Study(2)
    table, right = study.targets("long" if role == "votes" else role, study.names)
    spam = table[:13].assign(tree=study.names[1], worker="spam", **{heading: void})
    targets = study.save(pd.concat([table.assign(**{heading: kept}), spam]), "t.csv")
    scores = study.save(study.scores(), "s.csv")
    assert nll(logits=scores, **{role: targets}) == study.nll(right)
    assert "13 rejected" in capsys.readouterr().err


def test_a_status_beside_several_answers_is_asked_about():
    study = Study(3)
    table, right = study.targets("annotators", study.names)
    votes = study.save(table.assign(Jo_state=["draft", "done", "done"] * 110), "t.csv")
    with pytest.raises(InputError, match="Jo_state") as error:
        read(logits=study.save(study.scores(), "s.csv"), votes=votes)
    assert nll(logits="s.csv", votes=options_of(error.value)[0]) == study.nll(right)


def test_both_readings_of_a_column_of_numbers_beside_names_work():
    study = Study(4)
    table, right = study.targets("annotators", study.names)
    votes = study.save(table.assign(Ines=study.answers[:, 0]), "t.csv")
    with pytest.raises(InputError, match="Ines") as error:
        read(logits=study.save(study.scores(), "s.csv"), votes=votes)
    without = right - np.eye(study.k)[study.answers[:, 0]]
    found = [nll(logits="s.csv", votes=option) for option in options_of(error.value)]
    assert found == [study.nll(right), study.nll(without)]


def test_minus_one_is_a_class_or_a_counted_gap_as_the_user_says(capsys):
    study = Study(5, k=2)
    table, right = study.targets("annotators", np.array([-1, 1]))
    np.save("z", study.logits)
    table.to_csv("t.csv", index=False)
    Path("classes.txt").write_text("-1\n1\n")
    with pytest.raises(InputError, match="could be a class or a gap"):
        read(logits="z.npy", votes="t.csv")
    assert nll(logits="z.npy", votes="t.csv", classes="classes.txt") == study.nll(right)
    late = np.r_[np.full(300, -1), study.truth[300:]]
    study.targets("annotators", np.arange(2))[0].assign(Mo=late).to_csv("t.csv", index=False)
    assert nll(logits="z.npy", votes="t.csv") == study.nll(right + (late[:, None] == [0, 1]))
    assert "300 cells of -1" in capsys.readouterr().err


@pytest.mark.parametrize("heading", ["{}", "Which tree is this? [{}]"])
def test_a_row_for_each_person_is_read(heading):
    study = Study(6, n=40)
    table, right = study.targets("annotators", study.names)
    form = table.set_axis(list(map(heading.format, study.ids)))[::-1].T
    form.assign(Timestamp="2026/03/01").to_csv("t.csv", index_label="Participant")
    found = read(logits=study.save(study.scores(), "s.csv"), votes="t.csv")
    np.testing.assert_array_equal(found.votes.toarray(), right)
    assert set(found.answers.annotator) == set(table.columns)


def test_as_many_questions_as_items_go_by_order():
    study = Study(7, n=40)
    table, right = study.targets("annotators", study.names)
    table.T.add_prefix("Q").to_csv("t.csv", index=False)
    study.scores().to_csv("s.csv", index=False)
    assert nll(logits="s.csv", votes="t.csv") == study.nll(right)


def test_ids_that_could_pass_for_counts_are_asked_about():
    study = Study(8, k=3)
    item, who = np.indices(study.answers.shape).reshape(2, -1)
    pd.DataFrame({"q": item, "w": who, "a": study.answers.ravel()}).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="--votes-layout long") as error:
        Files(votes="t.csv").read()
    votes = Files(votes=options_of(error.value)[0]).read().votes
    assert votes.sum(axis=0).tolist() == np.bincount(study.answers.ravel()).tolist()


@pytest.mark.parametrize("form", ["cleanlab", "commas", "numbers", "prodigy", "tags"])
def test_other_forms_of_single_answers(form):
    study = Study(9, k=3)
    right, name = study.targets("long", study.names)[1], "t.jsonl"
    if form == "cleanlab":
        np.save(name := "t.npy", np.c_[study.answers, np.full(study.n, np.nan)])
    elif form in ("commas", "numbers"):
        said = study.names[study.answers] if form == "commas" else study.answers.astype(str)
        name = study.save(pd.DataFrame({"said": [", ".join(row) for row in said]}), "t.csv")
    else:
        offered = [{"id": x, "text": x} for x in study.names]
        extra = {"options": offered} if form == "prodigy" else {"tags": [{"x": 0.5}, {"x": 0.7}]}
        records = (
            {"image": study.ids[i], "accept": [study.names[said]], "answer": "accept"} | extra
            for (i, _), said in np.ndenumerate(study.answers)
        )
        Path(name).write_text("\n".join(map(json.dumps, records)))
    found = read(logits=study.save(study.scores(), "s.csv"), votes=name)
    np.testing.assert_array_equal(found.votes.toarray(), right)


@pytest.mark.parametrize("role", ["logits", "probs"])
def test_one_sigmoid_for_each_class_is_refused_as_that(role):
    with pytest.raises(InputError, match="multi-label") as error:
        read(**{role: Study(10).save(expit(Study(10).scores()), "s.csv")})
    assert re.findall(r"--[\w-]+", str(error.value)) == ["--multi-label"]


def test_features_do_not_become_classes():
    rng = np.random.default_rng(0)
    columns = {"price": rng.gamma(9, 40, 60), "rooms": rng.normal(6, 1, 60), "p": rng.random(60)}
    pd.DataFrame(columns).assign(y=rng.integers(0, 2, 60)).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match=r"t\.csv::p\b") as error:
        read(probs="t.csv", labels="t.csv")
    assert "--logits" not in str(error.value)
    with pytest.raises(InputError, match="logits could be read with column 'p'"):
        read(logits="t.csv", labels="t.csv")
    pd.DataFrame(columns).assign(p=-columns["p"], y=rng.integers(0, 2, 60)).to_csv("t.csv")
    with pytest.raises(InputError, match="not all logits"):
        read(logits="t.csv", labels="t.csv")


def test_an_infinite_count_is_refused():
    study = Study(11)
    counts = study.targets("counts", study.names)[0].astype(float)
    counts.iloc[5, 0] = np.inf
    long = counts.melt(var_name="label", value_name="count", ignore_index=False)
    for table in (counts, long):
        with pytest.raises(InputError, match="inf"):
            read(logits=study.save(study.scores(), "s.csv"), votes=study.save(table, "t.csv"))


@pytest.mark.parametrize("has_ids", [True, False])
def test_items_with_an_empty_label_are_left_out_with_a_word(has_ids):
    study = Study(12)
    labels = study.targets("labels", study.names)[0].assign(note="seen")
    labels.iloc[:9, 0] = ""
    study.save(labels, "t.csv") if has_ids else labels.to_csv("t.csv", index=False)
    with collecting() as warnings:
        found = read(logits=study.save(study.scores(), "s.csv"), labels="t.csv")
    np.testing.assert_array_equal(found.labels, study.truth[9:])
    assert "9 items" in warnings[0]


def test_a_fold_headed_id_does_not_name_the_items():
    study = Study(13)
    table = study.scores("probs").add_prefix(".pred_").assign(id=["Fold1", "Fold2"] * 165)
    table.assign(**{".row": range(330, 0, -1)}).to_csv("s.csv", index=False)
    assert read(probs="s.csv").ids[:2].tolist() == ["330", "329"]


@pytest.mark.parametrize("top", ["", "file,site\n", "Images to score\n\nfile,site\n", "March,\n"])
def test_a_table_of_images_may_have_titles_and_empty_rows(top):
    Path("t.csv").write_text(f"{top}a.png,north\n,\n\nb.png,south\n")
    assert read_image_paths("t.csv", lambda text: text.endswith(".png"))[0] == ["a.png", "b.png"]
