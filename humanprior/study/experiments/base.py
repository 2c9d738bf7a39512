"""The tables that an experiment returns."""

from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Self

import pandas as pd

from humanprior.core.errors import InputError, listing
from humanprior.io.tables import Tables, read_tables, write_tables


@dataclass(frozen=True)
class ResultTables:
    """Each field is a table, stored under the field's name. An optional one defaults to None."""

    def by_name(self) -> Tables:
        tables = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: table for name, table in tables.items() if table is not None}

    def write(self, folder: Path) -> None:
        write_tables(folder, self.by_name())

    @classmethod
    def read(cls, *folders: Path) -> Self | None:
        """Join the folders' rows in order. Return None if no folder holds a table."""
        known = {field.name for field in fields(cls)}
        needed = {field.name for field in fields(cls) if field.default is MISSING}
        tables = Tables()
        for folder in folders:
            found = read_tables(folder)
            if found and (wrong := (needed - set(found)) | (set(found) - known)):
                raise InputError(
                    f"{folder} has missing or unknown tables: {listing(sorted(wrong))}. "
                    "Run the pipeline again (make run)."
                )
            for name, table in found.items():
                tables[name] = pd.concat([tables.get(name), table], ignore_index=True)
        return cls(**tables) if tables else None
