from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.special import softmax

from humanprior import make_calibrator

ROOT = Path(__file__).resolve().parents[1]


def contents(folder):
    """Every path below a folder, with the bytes of the files."""
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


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
        features=np.random.default_rng(k).normal(size=(k, 8))[labels] + rng.normal(size=(n, 8)),
        prior=prior,
    )


def fit_method(method, world, target=None, **changes):
    """Any method on a simulated world, with the prior and features that it can use."""
    calibrator = make_calibrator(method, target=target)
    if "prior" in calibrator.get_params():
        calibrator.set_params(prior=world.prior)
    if method == "hpc-no-votes":
        calibrator.set_params(max_accuracy_drop=0.05)
    values = {"logits": world.logits, "labels": world.labels, "votes": world.votes}
    features = world.features if method in ("hpc-shift-aware", "hpc-adaptive") else None
    return calibrator.fit(**values | {"features": features} | changes)
