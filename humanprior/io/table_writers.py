"""Write a table, given as blocks of named columns, to CSV, TSV or Parquet."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from humanprior.core.ownership import Kind, check_output, replacing_own
from humanprior.core.types import Array
from humanprior.errors import unknown
from humanprior.io import own_tables
from humanprior.io.spreadsheet import defuse

Columns = dict[str, Array]


def delimiter_of(path: Path) -> str:
    return "\t" if path.suffix.lower() == ".tsv" else ","


def write_csv(path: Path, kind: Kind, blocks: Iterable[Columns]) -> None:
    with replacing_own(path, kind) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter_of(path))
        for index, columns in enumerate(blocks):
            if index == 0:
                writer.writerow(map(defuse, columns))
            texts = (
                map(defuse, x.tolist()) if x.dtype.kind == "U" else x.astype(str).tolist()
                for x in columns.values()
            )
            writer.writerows(zip(*texts, strict=True))


def write_parquet(path: Path, kind: Kind, blocks: Iterable[Columns], rows: int, name: str) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = map(pa.table, blocks)
    waiting = [next(tables)]
    mark = own_tables.parquet_mark(rows, waiting[0].num_columns, name)
    schema = waiting[0].schema.with_metadata(mark)
    with replacing_own(path, kind) as draft, pq.ParquetWriter(draft, schema) as writer:
        for table in tables:
            # Many small row groups would bloat the file's index.
            if sum(part.nbytes for part in waiting) > 2**26:
                writer.write_table(pa.concat_tables(waiting))
                waiting = []
            waiting.append(table)
        writer.write_table(pa.concat_tables(waiting))


@dataclass(frozen=True)
class TableFile:
    """A table with fixed `headings`. `name` says what it lists, and `number` heads a float."""

    path: Path
    name: str
    headings: Sequence[str]
    number: str

    @property
    def _is_parquet(self) -> bool:
        return self.path.suffix.lower() == ".parquet"

    @property
    def _kind(self) -> Kind:
        if self._is_parquet:
            return own_tables.parquet_kind(lambda _: False, self.name)
        return own_tables.headed_kind(
            self.name, self.headings, self.number, delimiter_of(self.path)
        )

    def check(self) -> None:
        """Refuse before the work."""
        endings = (".csv", ".tsv", ".parquet")
        if self.path.suffix.lower() not in endings:
            raise unknown(f"ending of {self.path}:", self.path.suffix, endings)
        check_output(self.path, self._kind)

    def write(self, blocks: Iterable[Sequence[Array]], rows: int) -> None:
        """Each block has one array for each heading."""
        named = (dict(zip(self.headings, block, strict=True)) for block in blocks)
        if self._is_parquet:
            write_parquet(self.path, self._kind, named, rows, self.name)
        else:
            write_csv(self.path, self._kind, named)
