"""The key of each row of the main table. Stored tables and file names hold these very strings."""

from collections.abc import Container
from typing import NewType

from humanprior.core.types import Target

MethodKey = NewType("MethodKey", str)

UNCALIBRATED = MethodKey("uncalibrated")
CONSTANT = MethodKey("constant")
HPC = MethodKey("hpc")
HPC_TS = MethodKey("hpc+ts")
HPC_GEOMETRIC = MethodKey("hpc-geometric")
HPC_PRODUCT = MethodKey("hpc-product")
HPC_ENTROPY_GATE = MethodKey("hpc-entropy-gate")
HPC_SHIFT_AWARE = MethodKey("hpc-shift-aware")
HPC_NO_VOTES = MethodKey("hpc-no-votes")
AUTO = MethodKey("auto")


def on_target(method: str, target: Target) -> MethodKey:
    """Name a method that is fitted once for each target."""
    return MethodKey(f"{method} on {target}")


def with_prior(method: MethodKey, prior: str) -> MethodKey:
    """Name a method with another prior than the study's main one."""
    return MethodKey(f"{method}, {prior} prior")


def as_ensemble(method: MethodKey) -> MethodKey:
    """Name a method that pools several models, so that every table shows the mark."""
    return MethodKey(f"{method} (ensemble)")


def temperature_on(target: Target) -> MethodKey:
    return on_target("temperature", target)


def self_choosing(rows: Container[MethodKey]) -> MethodKey:
    """Name the method that is chosen by no scored row: `auto`, or `hpc` if that is skipped."""
    return AUTO if AUTO in rows else HPC


# The few methods that figures show.
HEADLINE = (UNCALIBRATED, temperature_on("labels"), temperature_on("votes"), HPC, AUTO)
