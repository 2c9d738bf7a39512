"""All of a study's result tables."""

from collections.abc import Iterable

import pandas as pd

from humanprior.io.tables import Tables, read_tables
from humanprior.pipeline.params import Paths

_STAGES = ("evaluate", "sweeps", "conformal", "examples", "theory", "timing")


def read_results(paths: Paths, shifted_models: Iterable[str]) -> Tables:
    """By name, and never by listing the folder, which may hold a removed model's tables."""
    tables = Tables()
    for folder in (*_STAGES, *(f"shift-{model}" for model in shifted_models)):
        for name, table in read_tables(paths.artifacts("tables", folder)).items():
            tables[name] = pd.concat([tables.get(name), table], ignore_index=True)
    return tables
