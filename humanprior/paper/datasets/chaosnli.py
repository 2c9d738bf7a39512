"""ChaosNLI (Nie et al. 2020): 100 votes on each disputed sentence pair, and two models' logits."""

import json
from pathlib import Path
from typing import Any, Literal

import numpy as np

from humanprior.data.checks import check_votes
from humanprior.data.sample import Outputs, Role, Sample, no_scores
from humanprior.io.download import RemoteFile
from humanprior.reader.datasets import Folders, ImageStore, StoredScores

# In the order of the logits. The votes' own list has neutral second, so they are read by letter.
NAMES = ("entailment", "contradiction", "neutral")
_MODELS = {"bert": "bert-base-uncased", "roberta": "roberta-base"}
_VOTES = "chaosNLI_snli.jsonl"
_HOME = "https://raw.githubusercontent.com/jsbaan/calibration-on-disagreement-data/990e81cacadac5d0268160d1c02bad19d4ddb9a3"
_SHA256 = {
    "SNLI_dev_bert-base-uncased_0.json": (
        "47e5f1ec4d64e5f360ca1da59e97bb78c961a15312c98ebbda6063a029a71b65"
    ),
    "SNLI_dev_roberta-base_0.json": (
        "5cc1fca739a738c360e5398c930ed93180d60888ee707f72859c715bde94c14d"
    ),
    "SNLI_test_bert-base-uncased_0.json": (
        "c35285f16904c20f0bc4ab08fb4e236d1dfd9da372df680d089224b3aabae226"
    ),
    "SNLI_test_roberta-base_0.json": (
        "39fcdf6d1411a1e93efc0ab850ee120e4320eca4ed39bbe166e7c92a355102bb"
    ),
    "chaosNLI_snli.jsonl": "99f9015ddda7d85f66a087452bc30d53974314fe27e7d589e2f41ad44bd509c1",
}


def _records(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


class ChaosNli(StoredScores):
    kind: Literal["chaosnli"]

    def roles(self) -> dict[str, Role]:
        return dict.fromkeys(_MODELS, "backbone")

    def sources(self) -> list[RemoteFile]:
        folders = {name: "chaosNLI_v1.0" if name == _VOTES else "predictions" for name in _SHA256}
        return [
            RemoteFile(f"chaosnli/{name}", f"{_HOME}/data/{folders[name]}/{name}", sha256)
            for name, sha256 in _SHA256.items()
        ]

    def load(self, folders: Folders) -> tuple[Sample, ImageStore]:
        home, letters = folders.downloads / "chaosnli", [name[0] for name in NAMES]
        pairs, outputs = _records(home / _VOTES), {}
        for model, name in _MODELS.items():
            files = (home / f"SNLI_{split}_{name}_0.json" for split in ("dev", "test"))
            by_id = {row["uid"]: row["logits"] for file in files for row in _records(file)}
            outputs[model] = Outputs.of_scores(np.array([by_id[pair["uid"]] for pair in pairs]))
        votes = [[pair["label_counter"].get(letter, 0) for letter in letters] for pair in pairs]
        found = Sample(
            no_scores(len(pairs)),
            # The majority of five earlier annotators.
            labels=np.array([letters.index(pair["old_label"]) for pair in pairs]),
            votes=check_votes(votes, len(NAMES)),
            classes=NAMES,
        )
        return found.with_outputs(outputs), ImageStore()
