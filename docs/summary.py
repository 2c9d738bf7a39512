"""What a study of the paper found about hpc, in a few computed sentences."""

from collections.abc import Iterator
from typing import Any

from humanprior.report import facts
from humanprior.report.document import Element
from humanprior.study.experiments import shift
from humanprior.study.experiments.results import Results
from humanprior.study.keys import (
    HPC,
    HPC_SHIFT_AWARE,
    UNCALIBRATED,
    temperature_on,
)


def _change(gain: Any) -> str:
    """Put a gain into words that complete the sentence "NLL is ... temperature's"."""
    if gain["low"] <= 0 <= gain["high"]:
        return "not clearly different from"
    low, high = sorted(abs(gain[end]) for end in ("low", "high"))
    side = "below" if gain["gain"] > 0 else "above"
    return f"{abs(gain['gain']):.1%} (95% interval {low:.1%} to {high:.1%}) {side}"


def _findings(results: Results) -> Iterator[str]:
    about, means = results.about, facts.means(results)
    loss, temperature = means[facts.NLL[about.target]], results.baseline
    yield (
        f"{'Over all backbones, ' * (about.overall != about.featured)}"
        f"NLL against {about.target} is {loss[UNCALIBRATED]:.3f} raw, {loss[temperature]:.3f} "
        f"after {temperature} and {loss[HPC]:.3f} after hpc with the {about.main_prior} prior. "
        f"That is {_change(facts.gains(results, about.target).loc[HPC])} temperature's. "
        f"Each of {about.seeds} seeds fits on {about.calibration_rows:,} rows and scores "
        f"{about.scored_rows:,} others."
    )
    if about.has_labels and about.target == "votes":
        error = means["ece"]
        yield (
            f"The two targets differ: ECE against labels is {error[UNCALIBRATED]:.1%} raw, "
            f"{error[temperature_on('labels')]:.1%} after temperature on labels and "
            f"{error[HPC]:.1%} after hpc on votes."
        )
    if shifted := results.get(shift.ShiftTables):
        last = shifted.shift.iloc[-1]
        gains = facts.shift_gains(results, last["backbone"], about.target)
        yield (
            f"Under {last['origin']} corruptions, the NLL of hpc is {_change(gains.loc[HPC])} "
            "temperature's, and that of hpc-shift-aware is "
            f"{_change(gains.loc[HPC_SHIFT_AWARE])} it."
        )


def findings(results: Results) -> list[Element]:
    return list(_findings(results))
