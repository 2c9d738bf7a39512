"""Tables drawn at random from the ways that people lay them out never give a wrong figure."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax, softmax

from humanprior import InputError
from humanprior.core.findings import quietly
from humanprior.metrics.evaluation import score_sample
from tests.reader.saved_files import read

WORDS = ["cat", "dog", "sea lion", "x-ray", "other", "bird", "p_q", "true frog", "ship", "date"]


class Layout:
    """One small study, with its headings, ids, extra columns and orders drawn from the seed."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        k, n, people = self.pick(2, 3, 4, 5, 10), self.pick(8, 25, 60, 250), self.pick(1, 3, 4, 5)
        numbered = (range(k), range(1, k + 1), [f"class_{i}" for i in range(k)])
        self.names = np.array(self.pick(WORDS[:k], WORDS[:k], *numbered)).astype(str)
        self.said = self.names if self.names[0] != "cat" or self.pick(1, 1, 0) else np.arange(k)
        self.truth = rng.choice(k, n, p=rng.dirichlet(np.full(k, self.pick(1, 20))))
        self.truth[:k] = np.arange(k)[:n]
        self.logits = rng.normal(self.pick(0, 0, 5), 1.5, (n, k)) + 3 * np.eye(k)[self.truth]
        slips = rng.integers(0, k, (n, people))
        self.answers = np.where(rng.random((n, people)) < 0.8, self.truth[:, None], slips)
        self.answers[:k, 0] = self.truth[:k]
        self.votes = np.eye(k, dtype=int)[self.answers].sum(axis=1)
        files = np.array([f"im{row}.png" for row in range(n)])
        self.ids = self.pick(files, rng.permutation(n) + 1, rng.choice(10**6, n, False), None)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def with_some(self, table, **extras):
        kept = {k: v for k, v in extras.items() if k not in table and self.rng.random() < 0.2}
        return table.assign(**kept)

    def with_ids(self, table):
        if self.ids is None:
            return table
        table.insert(self.pick(0, table.shape[1]), self.pick("id", "image", "pic"), self.ids)
        return table.sample(frac=1, random_state=self.rng)

    def scores(self, role):
        values = self.logits if role == "logits" else softmax(self.logits, axis=1)
        table, top = pd.DataFrame(values, columns=self.names), self.logits.argmax(axis=1)
        table = table.add_prefix(self.pick("", "", f"{role[:-1]}_") * (self.names[0] in "cat0"))
        extras = {"pred": self.names[top], "split": "val", "correct": 1 * (top == self.truth)}
        return self.with_ids(self.with_some(table, **extras, fold=self.truth[::-1] % 3))

    def labels(self):
        self.votes = np.eye(len(self.names))[self.truth]
        table = pd.DataFrame({self.pick("label", "species", "y_true"): self.said[self.truth]})
        width, top = self.rng.integers(200, 900, len(table)), self.said[self.logits.argmax(axis=1)]
        return self.with_ids(self.with_some(table, prediction=top, width=width, note="ok"))

    def by_annotator(self):
        people = self.pick([f"annotator_{i}" for i in range(5)], [*"VWXYZ"])
        table = pd.DataFrame(self.said[self.answers], columns=people[: self.answers.shape[1]])
        extras = {"majority": self.said[self.votes.argmax(axis=1)], "label": self.said[self.truth]}
        return self.with_ids(self.with_some(table, **extras, note="ok"))

    def counts(self):
        table, noise = (
            pd.DataFrame(self.votes, columns=self.names),
            self.rng.random(len(self.votes)),
        )
        extras = {"total": self.answers.shape[1], "label": self.said[self.truth], "entropy": noise}
        return self.with_ids(self.with_some(table, **extras))

    def _single_answers(self):
        item, who = np.indices(self.answers.shape).reshape(2, -1)
        columns = {
            self.pick("id", "image", "photo_ref"): item if self.ids is None else self.ids[item],
            self.pick("worker_id", "who"): self.pick(who, who + 101, np.array([*"vwxyz"])[who]),
            self.pick("label", "answer", "said"): self.said[self.answers].ravel(),
        }
        return pd.DataFrame(columns), item

    def long(self):
        table, item = self._single_answers()
        extras = {"true_label": self.said[self.truth[item]], "trial": np.arange(len(item))}
        extras |= {"seconds": self.rng.random(len(item)), "confidence": 1 + item % 3}
        return self.with_some(table, **extras).sample(frac=1, random_state=self.rng)

    def long_with_counts(self):
        table, _ = self._single_answers()
        counts = table.groupby([table.columns[0], table.columns[2]]).size()
        return counts.rename(self.pick("count", "n", "people")).reset_index()


@pytest.mark.parametrize("draws", [30, pytest.param(150, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ["labels", "by_annotator", "counts", "long", "long_with_counts"])
def test_a_layout_is_read_rightly_or_refused(kind, draws, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wrong, refused, seeds = [], [], range(draws)
    for seed in seeds:
        layout = Layout(seed)
        role = layout.pick("logits", "probs")
        layout.scores(role).to_csv(
            "scores.csv", index=layout.pick(False, False, layout.ids is None)
        )
        getattr(layout, kind)().to_csv("targets.csv", index=False)
        files = {role: "scores.csv", "labels" if kind == "labels" else "votes": "targets.csv"}
        try:
            with quietly():
                figures = score_sample(read(**files)).summary()
        except InputError:
            refused.append(seed)
            continue
        shares = layout.votes / layout.votes.sum(axis=1, keepdims=True)
        right = -(shares * log_softmax(layout.logits, axis=1)).sum(axis=1).mean()
        if figures.get("nll", figures.get("nll_human")) != pytest.approx(right):
            wrong.append(seed)
    assert wrong == []
    # Some of these are truly ambiguous, such as four annotators' numbers for four classes.
    assert len(refused) < 0.25 * len(seeds)
