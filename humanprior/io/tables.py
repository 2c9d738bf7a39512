"""Result tables on disk: one Parquet file each, which keeps types and text exactly."""

from pathlib import Path

import pandas as pd

from humanprior.io.atomic import replacing

Tables = dict[str, pd.DataFrame]


def write_tables(folder: Path, tables: Tables) -> None:
    with replacing(folder) as draft:
        draft.mkdir()
        for name, table in tables.items():
            table.to_parquet(draft / f"{name}.parquet", index=False)


def read_tables(folder: Path) -> Tables:
    return {path.stem: pd.read_parquet(path) for path in sorted(folder.glob("*.parquet"))}
