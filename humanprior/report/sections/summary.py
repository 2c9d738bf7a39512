"""What the study found and what to ship, in a few computed sentences."""

from collections.abc import Iterator
from typing import Any

from humanprior.io.tables import Tables
from humanprior.report import facts
from humanprior.report.document import Block, Section


def _change(gain: Any) -> str:
    """For "NLL is ... temperature's"."""
    if gain["low"] <= 0 <= gain["high"]:
        return "not clearly different from"
    low, high = sorted(abs(gain[end]) for end in ("low", "high"))
    side = "below" if gain["gain"] > 0 else "above"
    return f"{abs(gain['gain']):.1%} (95% interval {low:.1%} to {high:.1%}) {side}"


def _findings(tables: Tables) -> Iterator[str]:
    about, means = facts.about(tables), facts.means(tables)
    loss, temperature = means[facts.NLL[about.target]], f"temperature on {about.target}"
    yield (
        f"NLL against {about.target} is {loss['uncalibrated']:.3f} raw, {loss[temperature]:.3f} "
        f"after {temperature} and {loss['hpc']:.3f} after hpc with the {about.main_prior} prior. "
        f"That is {_change(facts.gains(tables, about.target).loc['hpc'])} temperature's. "
        f"Each of {about.seeds} seeds fits on {about.calibration_rows:,} rows and scores "
        f"{about.scored_rows:,} others."
    )
    if about.has_labels and about.target == "votes":
        error = means["ece"]
        yield (
            f"The two targets differ: ECE against labels is {error['uncalibrated']:.1%} raw, "
            f"{error['temperature on labels']:.1%} after temperature on labels and "
            f"{error['hpc']:.1%} after hpc on votes."
        )
    if not about.has_votes:
        yield (
            "This study has no human votes, so it says nothing about agreement with people. "
            "For that, run the cifar10 study (make run STUDY=cifar10), or give your own votes."
        )
    if "shift" in tables:
        last = tables["shift"].iloc[-1]
        gains = facts.shift_gains(tables, last["backbone"], about.target)
        yield (
            f"Under {last['origin']} corruptions, the NLL of hpc is {_change(gains.loc['hpc'])} "
            "temperature's, and that of hpc-shift-aware is "
            f"{_change(gains.loc['hpc-shift-aware'])} it."
        )


def findings(tables: Tables) -> list[Block]:
    return [*_findings(tables), *(_recommendation(tables, target) for target in facts.NLL)]


def _recommendation(tables: Tables, target: str) -> str:
    """From auto's choices, which rest on calibration rows alone."""
    if target not in facts.targets(tables):
        return f"For {target}: no recommendation, since this study has none."
    labels = tables["methods"].query("method == 'auto' and target == @target and not features")[
        "label"
    ]
    if labels.empty:
        return f"For {target}: a recommendation needs auto among the methods, with that target."
    label = labels.iloc[0]
    choices = tables["scores"].query("method == @label and choice != ''")["choice"].value_counts()
    gain = facts.gains(tables, target).loc[label]
    doubt = " That is a clear loss, so do not ship it before you know why." * bool(gain["high"] < 0)
    return (
        f"For {target}: ship --method auto --target {target}, with the "
        f"{facts.about(tables).main_prior} prior. "
        f"Cross-validation on the calibration rows chose {choices.index[0]} in {choices.iloc[0]} "
        f"of {choices.sum()} fits. On the scored rows, its NLL is "
        f"{_change(gain)} that of temperature on {target}.{doubt}"
    )


def section(tables: Tables) -> Section:
    timing = tables["timing"]
    own = timing[timing["classes"] == facts.about(tables).classes].iloc[-1]
    share = f", {own['overhead']:.3%} of the forward pass" if "backbone" in own else ""
    verdicts = tables["claims"]["verdict"].value_counts()
    closing = (
        f"hpc takes {own['correction_ms']:.2g} ms for {own['batch']:.0f} rows{share}. The paper's "
        f"{verdicts.sum()} claims fare as follows on this study: "
        f"{', '.join(f'{name} ({count})' for name, count in verdicts.items())}."
    )
    return Section("Summary", [*findings(tables), closing])
