"""Print what a saved calibrator or prior holds."""

import textwrap
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.estimator import Estimator
from humanprior.calibrators.methods.no_votes import NoVotesHPC, assumption
from humanprior.calibrators.methods.pooled import Pooled
from humanprior.core.errors import listing
from humanprior.data.names import numbered
from humanprior.data.questions import as_text
from humanprior.decisions.base import Decision, decisions_of
from humanprior.decisions.monitoring import NO_SUMMARY
from humanprior.decisions.per_question import as_questions
from humanprior.decisions.saved import load_saved
from humanprior.priors.prior import Prior

_LEFT_OUT = (
    "seen_rows_",
    "findings_",
    "runners_up_",
    "worst_class_",
    "summary_",
    "classes_",
    "columns_",
    "links_",
    "losses_",
    "moments_",
    "n_embedding_",
    "embedding_names_",
    "judges_",
    "ordered_",
)
_OF_A_POOL = ("members_", "weights_", "n_opinions_")


def _describe_prior(prior: Prior) -> str:
    names = prior.classes or numbered(prior.n_classes)
    pairs = [
        f"{names[true]} → {names[reported]} {share:.3f}"
        for true, reported, share in prior.largest_confusions(5)
    ]
    return (
        f"{repr(prior)[1:-1]}\n  mean diagonal: {prior.diagonal().mean():.3f}\n"
        f"  largest confusions: {', '.join(pairs) or 'none'}"
    )


def _describe_members(pool: Pooled) -> list[str]:
    return [
        f"  an ensemble of {len(pool.members_)} models, which needs the scores of them all",
        "  each member alone, at its own temperature, on the fitting rows:",
        *(
            f"    {member['name']}: weight {weight:.3f}, NLL against {pool.target_} "
            f"{member['nll']:.4f}, accuracy {member['accuracy']:.1%}"
            for member, weight in zip(pool.members_, pool.weights_, strict=True)
        ),
    ]


def _describe_value(value: Any) -> str:
    if isinstance(value, Prior | Estimator):
        return describe(value, nested=True)
    if isinstance(value, dict):
        return ", ".join(f"{key} {_describe_value(item)}" for key, item in value.items())
    if isinstance(value, np.ndarray) and value.ndim == 1 and len(value) <= 10:
        return ", ".join(map(_describe_value, value.tolist()))
    if isinstance(value, np.ndarray):
        return f"({'×'.join(map(str, value.shape))} values)"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def describe(saved: Prior | Estimator, nested: bool = False) -> str:
    if isinstance(saved, Prior):
        lines, classes = [_describe_prior(saved)], saved.classes or numbered(saved.n_classes)
    else:
        lines, classes = [repr(saved)], tuple(saved.columns_)
        wrapped = saved.wrapped if isinstance(saved, Decision) else None
        values = {"calibrator_": wrapped} | saved.fitted_values()
        left_out = _LEFT_OUT + (_OF_A_POOL if isinstance(saved, Pooled) else ("n_opinions_",))
        if isinstance(saved, Pooled) and saved.members_:
            lines += _describe_members(saved)
        for key, value in values.items():
            if value is not None and value is not False and key not in left_out:
                lines.append(textwrap.indent(f"{key[:-1]}: {_describe_value(value)}", "  "))
        if isinstance(saved, NoVotesHPC):
            lines.append(f"  It aims to match people. {assumption(saved.confusion_share)}")
        if not nested:
            for decision in decisions_of(saved):
                lines += [f"  {line}" for line in decision.in_words()]
        calibrator = getattr(saved, "calibrator", saved)
        if isinstance(calibrator, Calibrator) and not nested:
            kept = "has a summary of its fitting rows, for monitor and --adapt"
            lines.append(f"  {kept if calibrator.for_logits_alone().summary_ else NO_SUMMARY}")
        if saved.judges_ and not nested:
            lines.append(f"  needs the verdicts of {listing(saved.judges_[0], 20)}")
        if saved.ordered_ and not nested:
            lines.append("  takes its classes to be grades, in this order")
        if saved.n_embedding_ and not nested:
            lines.append(f"  needs features with {saved.n_embedding_} columns")
    if not nested:
        lines.append(f"  classes ({len(classes):,}): {listing(classes, 20)}")
    return "\n".join(lines)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")


def _with_findings(saved: Prior | Estimator) -> str:
    findings = [] if isinstance(saved, Prior) else saved.findings_
    return "\n".join([*(f"Finding: {text}" for text in findings), describe(saved)])


def run(args: Namespace) -> None:
    print(as_text(as_questions(load_saved(args.file)).map(_with_findings)))
