"""Replay answers that exist, as if they had been bought a few at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from humanprior.core.types import Array
from humanprior.data.targets import Answers


@dataclass(frozen=True)
class Queue:
    """Single answers, with the turn at which each comes on its item, counted from 0."""

    answers: Answers
    turn: Array

    @classmethod
    def shuffled(cls, answers: Answers, seed: int) -> "Queue":
        entries = np.repeat(np.arange(len(answers.item)), answers.count.astype(np.int64))
        entries = np.random.default_rng(seed).permutation(entries)
        single = answers.only(entries[np.argsort(answers.item[entries], kind="stable")])
        turn = np.arange(len(entries)) - np.searchsorted(single.item, single.item)
        return cls(replace(single, count=np.ones(len(entries))), turn)

    @property
    def available(self) -> Array:
        return np.bincount(self.answers.item, minlength=self.answers.shape[0])

    def first(self, counts: Array | int) -> Answers:
        """The first answers of each item: this many of each, or a number for each item."""
        wanted = np.broadcast_to(counts, self.answers.shape[0])
        return self.answers.only(self.turn < wanted[self.answers.item])

    def halves(self) -> tuple["Queue", Answers]:
        """Each item's earlier answers, and its later ones."""
        is_early = self.turn < self.available[self.answers.item] // 2
        return Queue(self.answers.only(is_early), self.turn[is_early]), self.answers.only(~is_early)

    def in_rounds(
        self, judge: Callable[[Answers], tuple[Array, Array]], batch: int, rounds: int
    ) -> Iterator[tuple[Answers, Array]]:
        """The answers so far and the class probabilities, from before the first round onward.

        `judge` gives the probabilities and the priorities. A round buys one answer for each of
        the `batch` items with the highest priority that have any left.
        """
        bought = np.zeros(self.answers.shape[0], np.int64)
        for _ in range(rounds + 1):
            probs, priority = judge(answers := self.first(bought))
            yield answers, probs
            open_items = np.flatnonzero(bought < self.available)
            if not open_items.size:
                return
            bought[open_items[np.argsort(-priority[open_items], kind="stable")[:batch]]] += 1


def share_right(scores: Array, truth: Array) -> float:
    """The accuracy of the top class. A tie counts as a fair draw among the tied."""
    tied = scores == scores.max(axis=1, keepdims=True)
    return float(np.mean(tied[np.arange(len(truth)), truth] / tied.sum(axis=1)))
