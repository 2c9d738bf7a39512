from types import SimpleNamespace

import numpy as np
import pandas as pd

CLASSES = ["cat", "dog", "fox", "owl", "pig"]


def crowd_world(seed=0, n=600, each=3, skill=(0.75, 0.95), classes=CLASSES, planted=False):
    """Twelve simulated annotators. If planted, w0 clicks at random and w1 calls cats dogs."""
    rng, k = np.random.default_rng(seed), len(classes)
    truth, item = rng.integers(k, size=n), np.arange(n).repeat(each)
    logits = rng.normal(size=(n, k))
    logits[np.arange(n), truth] += 1.2 + np.log(k) / 2
    who = np.argsort(rng.random((n, 12)), axis=1)[:, :each].ravel()
    care = rng.uniform(*skill, 12)
    care[0] *= not planted
    said = np.where(rng.random(len(item)) < care[who], truth[item], rng.integers(k, size=len(item)))
    if planted:
        said[(who == 1) & (truth[item] == 0)] = 1
    ids, names = np.array([f"{row}.png" for row in range(n)]), np.array(classes)
    answers = {"item": ids[item], "annotator": [f"w{x}" for x in who], "label": names[said]}
    return SimpleNamespace(
        logits=pd.DataFrame(5 * logits, pd.Index(ids, name="id"), classes),
        answers=pd.DataFrame(answers),
        truth=pd.Series(names[truth], pd.Index(ids, name="id"), name="label"),
        care=pd.Series(care, [f"w{x}" for x in range(12)]),
    )


def counts_of(world):
    counts = pd.crosstab(world.answers["item"], world.answers["label"])
    return counts.reindex(index=world.logits.index, columns=world.logits.columns, fill_value=0)
