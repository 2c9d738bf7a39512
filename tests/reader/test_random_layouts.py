"""A random sample, written in every layout, reads back the same or raises a question that does."""

import json
import re
import shlex
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax, softmax

from humanprior import InputError
from humanprior.core.findings import quietly
from humanprior.reader.inputs import Files
from humanprior.reader.known import ClassesAndIds, Options

WORDS = ["cat", "dog", "sea lion", "x-ray", "other", "bird", "p_q", "frog", "ship", "plum"]
PEOPLE = ["Ines", "Jo", "Kofi", "Lena", "Mo", "Nour", "Omar"]
USUAL = {
    "item": ("id", "item", "image", "task"),
    "annotator": ("annotator", "worker_id", "rater"),
    "label": ("label", "answer"),
    "count": ("count", "n_votes"),
    "class": ("class", "label"),
    "score": ("score",),
}
UNUSUAL = {"item": ("pic", "ref"), "annotator": ("by", "w"), "label": ("said", "dx")}
UNUSUAL |= {"count": ("k", "times"), "class": ("kind",), "score": ("amount",)}
UNRELATED = {
    "batch": lambda rng, n: rng.integers(1, 4, n),
    "source_id": lambda rng, n: rng.integers(200, 900, n),
    "seconds": lambda rng, n: rng.gamma(2, 9, n).round(2),
    "is_correct": lambda rng, n: rng.random(n) < 0.5,
    "note": lambda rng, n: rng.choice(["north", "south", "east"], n),
    "split": lambda rng, n: np.full(n, "val"),
}


class Draw:
    """One small study. Its ids, classes and annotators are numbers or text, and it has gaps."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.is_usual, self.has_scores = seed % 2 == 0, seed % 4 < 2
        k, n, people = self.pick(2, 3, 5, 10), self.pick(30, 60, 200), self.pick(3, 4, 5, 7)
        self.names = np.array(self.pick(WORDS[:k], WORDS[:k], range(k), range(1, k + 1)))
        self.truth = np.r_[np.arange(k), rng.choice(k, n - k, p=rng.dirichlet(np.full(k, 5)))]
        self.logits = rng.normal(0, 1.5, (n, k)) + 3 * np.eye(k)[self.truth]
        slips = rng.integers(0, k, (n, people))
        self.answers = np.where(rng.random((n, people)) < 0.8, self.truth[:, None], slips)
        is_gap = rng.random((n, people)) < self.pick(0, 0.3)
        is_gap[np.arange(n), rng.integers(0, people, n)] = is_gap[:k] = False
        self.answers[:k, 0], self.answers[is_gap] = self.truth[:k], -1
        texts = [f"post_{row}" for row in range(n)], [f"im{row}.png" for row in range(n)]
        self.ids = np.array(self.pick(*texts, rng.permutation(n) + 1, rng.choice(10**6, n, False)))
        numbered = [f"rater_{i + 1}" for i in range(people)]
        self.people = np.array(self.pick(PEOPLE[:people], range(1, people + 1), numbered))
        self.column_people = np.array(numbered) if self.is_usual else self.people
        self.heading = {
            x: self.pick(*own) for x, own in (USUAL if self.is_usual else UNUSUAL).items()
        }

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def saved(self, table, name="t.csv", unrelated=True):
        """Shuffle the rows, and perhaps add a column that has nothing to do with the others."""
        table = table.rename(columns=self.heading).sample(frac=1, random_state=self.rng)
        if unrelated and self.pick(True, False):
            heading, place = self.pick(*UNRELATED), self.rng.integers(table.shape[1] + 1)
            values = UNRELATED[heading](self.rng, len(table))
            table.insert(place, heading if self.is_usual else "zeta", values)
        table.to_csv(name, index=False)
        return name

    def said(self):
        return np.where(self.answers >= 0, self.names.astype(object)[self.answers], None)

    def single_answers(self):
        item, who = np.nonzero(self.answers >= 0)
        columns = self.ids[item], self.people[who], self.names[self.answers[item, who]]
        return pd.DataFrame(dict(zip(("item", "annotator", "label"), columns, strict=True)))

    def scores(self, role):
        values = self.logits if role == "logits" else softmax(self.logits, axis=1)
        return pd.DataFrame(values, pd.Index(self.ids, name="item"), self.names)


def by_key(table, key, of_group):
    return {str(name): of_group(group) for name, group in table.groupby(key)}


def as_json(content):
    Path("t.json").write_text(json.dumps(content, default=lambda value: value.item()))
    return "t.json"


def pairs(group, key):
    return dict(zip(group[key].astype(str), group["label"], strict=True))


def long(draw):
    table = draw.single_answers()
    return draw.saved(table[draw.rng.permutation(table.columns)])


def long_with_counts(draw):
    return draw.saved(
        draw.single_answers().groupby(["item", "label"]).size().reset_index(name="count")
    )


def counts(draw):
    table = draw.single_answers()
    return draw.saved(pd.crosstab(table["item"], table["label"]).reset_index())


def by_annotator(draw):
    table = pd.DataFrame(draw.said(), pd.Index(draw.ids, name="item"), draw.column_people)
    return draw.saved(table.reset_index())


def by_item(draw):
    table = pd.DataFrame(draw.said().T, pd.Index(draw.people, name="annotator"), draw.ids)
    return draw.saved(table.reset_index())


def lists(draw):
    table = draw.single_answers().groupby("item")["label"].agg(lambda x: json.dumps(x.tolist()))
    return draw.saved(table.rename("ratings" if draw.is_usual else "marks").reset_index())


def records(draw):
    def answers(group):
        return group[["annotator", "label"]].rename(columns=draw.heading).to_dict("records")

    groups = draw.single_answers().groupby("item")
    return as_json([{draw.heading["item"]: x, "annotations": answers(own)} for x, own in groups])


def keyed_by_item(draw):
    draw.people = draw.column_people
    return as_json(by_key(draw.single_answers(), "item", lambda own: pairs(own, "annotator")))


def keyed_by_annotator(draw):
    draw.people = draw.column_people
    return as_json(by_key(draw.single_answers(), "annotator", lambda own: pairs(own, "item")))


def file_for_each_rater(draw):
    Path(folder := f"raters{draw.rng.integers(10**9)}").mkdir()
    for who, own in draw.single_answers().groupby("annotator"):
        draw.saved(own[["item", "label"]], f"{folder}/{who}.csv", draw.is_usual)
    return folder


def labels(draw):
    return draw.saved(pd.DataFrame({"item": draw.ids, "label": draw.names[draw.truth]}))


def one_hot(draw):
    flags = np.eye(len(draw.names), dtype=int)[draw.truth]
    table = pd.DataFrame(flags, pd.Index(draw.ids, name="item"), draw.names)
    return draw.saved(table.reset_index())


def long_scores(draw, role):
    table = draw.scores(role).rename_axis(columns="class").stack().rename("score")
    return draw.saved(table.reset_index(), "s.csv")


def wide_scores(draw, role):
    return draw.saved(draw.scores(role).reset_index(), "s.csv")


VOTES = (long, long_with_counts, counts, by_annotator, by_item, lists, records, keyed_by_item)
VOTES += (keyed_by_annotator, file_for_each_rater)


def is_right(draw, found, role):
    ids, names = found.item_ids().astype(str), np.array(found.class_names)
    if role == "labels":
        wanted = Counter(zip(draw.ids.astype(str), draw.names[draw.truth].astype(str), strict=True))
        targets = found.distribution("labels").toarray()
    else:
        table = draw.single_answers().astype(str)
        wanted, targets = (
            Counter(zip(table["item"], table["label"], strict=True)),
            found.votes.toarray(),
        )
    if {(ids[i], names[k]): targets[i, k] for i, k in np.argwhere(targets)} != wanted:
        return False
    if not found.has_scores:
        return True
    right = draw.scores("logits").rename(index=str, columns=str).reindex(index=ids, columns=names)
    return np.allclose(log_softmax(found.logits[:], axis=1), log_softmax(right, axis=1))


def outcome(draw, files, role, depth=0):
    """ "read", "asked" if a selector of the question gives the sample, or what went wrong."""
    known = ClassesAndIds(Options(), partial=not draw.has_scores)
    try:
        with quietly():
            return "read" if is_right(draw, Files(**files).read(known=known), role) else "misread"
    except InputError as error:
        message = str(error)
    for option in (
        re.findall(r"'[^' ]+::[^']+'|[\w./]+::[^\s)]*[^\s).]", message) if depth < 3 else ()
    ):
        [name] = shlex.split(option)
        for key in (key for key in files if name.startswith(files[key].partition("::")[0])):
            pinned = f"{files[key].partition('::')[0]}::{name.partition('::')[2]}"
            if outcome(draw, files | {key: pinned}, role, depth + 1) in ("read", "asked"):
                return "asked"
    return f"refused: {message}"


def outcomes(layout, seeds):
    for seed in seeds:
        draw = Draw(seed)
        kind, is_scores = draw.pick("logits", "probs"), layout in (long_scores, wide_scores)
        role = "votes" if layout in VOTES else "labels"
        draw.has_scores |= role == "labels"
        files = {role: (labels if is_scores else layout)(draw)}
        if is_scores:
            files[kind] = layout(draw, kind)
        elif draw.has_scores:
            files[kind] = draw.saved(draw.scores(kind).reset_index(), "s.csv", unrelated=False)
        yield seed, draw.is_usual, outcome(draw, files, role)


@pytest.mark.parametrize("seeds", [range(24), pytest.param(range(24, 200), marks=pytest.mark.slow)])
@pytest.mark.parametrize("layout", [*VOTES, labels, one_hot, wide_scores, long_scores])
def test_a_layout_reads_back_or_asks_and_never_asks_under_usual_headings(
    layout, seeds, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    found = list(outcomes(layout, seeds))
    allowed = {True: ("read",), False: ("read", "asked")}
    assert [(seed, x) for seed, is_usual, x in found if x not in allowed[is_usual]] == []
