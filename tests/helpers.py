from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.special import softmax

ROOT = Path(__file__).resolve().parents[1]


def simulate(n=600, k=5, seed=0, beta=0.5, alpha=0.5, votes=20, spread=5.0):
    """A world where labels follow softmax(β·z) and people report them through a known prior."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, spread, (n, k))
    truth = softmax(beta * logits, axis=1)
    labels = (truth.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1).clip(max=k - 1)
    prior = 0.7 * np.eye(k) + 0.3 * np.roll(np.eye(k), 1, axis=1)
    reported = (1 - alpha) * np.eye(k) + alpha * prior
    return SimpleNamespace(
        logits=logits,
        probs=softmax(logits, axis=1),
        labels=labels,
        votes=rng.multinomial(votes, reported[labels]),
        features=rng.normal(size=(k, 8))[labels] + rng.normal(size=(n, 8)),
        prior=prior,
    )
