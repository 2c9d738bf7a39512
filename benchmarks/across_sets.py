"""auto and hpc beside the best baseline and the best of probmetrics, on every real set of votes."""

from collections.abc import Iterator

import pandas as pd
from probmetrics.calibrators import get_calibrator

from benchmarks.common import Result
from benchmarks.quality import PEERS, one_row_per_vote
from docs.blocks import write_block
from humanprior.core.numerics import softmax
from humanprior.metrics.evaluation import evaluate
from humanprior.pipeline.experiments import read_results
from humanprior.pipeline.params import Paths
from humanprior.pipeline.stored import read_study
from humanprior.report import facts
from humanprior.report.document import ReportTable, TableColumn
from humanprior.report.formats import to_markdown
from humanprior.study.keys import AUTO, HPC, UNCALIBRATED, on_target
from humanprior.study.study import Study

STUDIES = {
    "cifar10": "CIFAR-10H",
    "imagenet16h": "ImageNet-16H",
    "ferplus": "FER+",
    "chaosnli": "ChaosNLI",
}
_BASELINES = ("temperature", "bcts", "vector", "matrix", "dirichlet", "histogram", "isotonic")


def _peer_loss(study: Study, backbone: str, peer: str) -> float:
    losses = []
    for seed in study.splits:
        calibration, scored = study.parts(seed, backbone)
        fitted = get_calibrator(peer)
        fitted.fit(*one_row_per_vote(calibration))
        probs = fitted.predict_proba(softmax(scored.logits[:].astype(float)))
        losses.append(evaluate(probs=probs, votes=scored.votes)["nll_human"])
    return sum(losses) / len(losses)


def _rows(name: str) -> Iterator[dict[str, object]]:
    results, study = read_results(Paths(name)), read_study(Paths(name), f"studies.{name}")
    for backbone in study.backbones:
        ours = facts.means(results, backbone)["nll_human"]
        baselines = {method: ours[on_target(method, "votes")] for method in _BASELINES}
        baselines["human-smoothing"] = ours["human-smoothing"]
        peers = {peer: _peer_loss(study, backbone, peer) for peer in PEERS}
        best = min(*baselines.values(), *peers.values())
        yield {
            "pair": f"{STUDIES[name]}, {backbone}",
            "rows": results.about.calibration_rows,
            "raw": ours[UNCALIBRATED],
            "temperature": baselines["temperature"],
            "baseline": _best_of(baselines),
            "peer": _best_of(peers),
            "hpc": ours[HPC],
            "auto": ours[AUTO],
            "hpc_lead": 1 - ours[HPC] / best,
            "auto_lead": 1 - ours[AUTO] / best,
        }


def _best_of(losses: dict[str, float]) -> str:
    best = min(losses, key=losses.__getitem__)
    return f"{losses[best]:.3f} ({best})"


def _publish(table: pd.DataFrame) -> None:
    auto, hpc = table["auto_lead"], table["hpc_lead"]
    headline = (
        f"On {len(table)} pairs of a model and a set of real votes, `auto` has a lower NLL than "
        f"the best of eight baselines and four of probmetrics' calibrators in {(auto > 0).sum()}. "
        f"Its lead is {auto.mean():.1%} on average, and ranges from {auto.min():+.1%} to "
        f"{auto.max():+.1%}. Plain `hpc` loses to that best rival in {(hpc < 0).sum()} of them, by "
        f"up to {-hpc.min():.1%}."
    )
    columns = [
        TableColumn("pair", "Set and model"),
        TableColumn("rows", "Fitting rows", ",d"),
        TableColumn("raw", "Raw", ".3f"),
        TableColumn("temperature", "Temperature", ".3f"),
        TableColumn("baseline", "Best baseline"),
        TableColumn("peer", "Best of probmetrics"),
        TableColumn("hpc", "hpc", ".3f"),
        TableColumn("auto", "auto", ".3f"),
        TableColumn("hpc_lead", "Lead of hpc", "+.1%"),
        TableColumn("auto_lead", "Lead of auto", "+.1%"),
    ]
    write_block("docs/results.md", "across", to_markdown(ReportTable("across", "", table, columns)))
    write_block("README.md", "across", headline)


def across_sets() -> Iterator[Result]:
    """Rewrite the table in docs/results.md and the README's sentence. It adds no row of its own."""
    _publish(pd.DataFrame(row for name in STUDIES for row in _rows(name)))
    yield from ()
