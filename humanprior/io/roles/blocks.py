"""Find the columns that hold one number for each class, among whatever else a table has."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from humanprior.core.checks import SUM_TOLERANCE
from humanprior.core.names import is_numbered, plain_number
from humanprior.core.types import Array
from humanprior.errors import InputError, listing
from humanprior.io.formats.table import Column, Table
from humanprior.io.roles import headings
from humanprior.io.roles.headings import is_called
from humanprior.io.roles.ids import is_index
from humanprior.io.roles.known import Known
from humanprior.io.roles.selectors import two_readings

_ANY_WORD = "|".join(headings.SCORES.values())
_PREFIXED = re.compile(
    rf"(?i)((?:.*[_. ])?(?:{_ANY_WORD}))([_.:(\[]+|(?<=\w\w)[ -]+|(?=\d+$))(.+?)[)\]]?"
)


@dataclass(frozen=True)
class Block:
    """`selector` picks these columns. `names` are their headings, less what those share."""

    selector: str
    columns: list[Column]
    names: list[str]

    @classmethod
    def plain(cls, columns: Sequence[Column]) -> "Block":
        return cls(",".join(c.key for c in columns), list(columns), [c.name or "" for c in columns])


def head_numbers(table: Table, columns: Sequence[Column]) -> Array:
    return table.numbers([column.head for column in columns], 0).astype(float)


def misses_one(totals: Array) -> Array:
    """How far the rows' sums are from 1, or from 100 as a share of that."""
    return np.minimum(*(np.abs(totals / whole - 1).mean(axis=0) for whole in (1, 100)))


def _splits(column: Column, known: Known) -> Iterator[tuple[str, str]]:
    """Each way to part a heading into a pattern and a class name: `prob_*` and `cat`."""
    name = column.name or ""
    if column.group:
        yield column.group, name[len(column.group) + 1 :] if name[len(column.group)] == "." else ""
    elif known.classes.index(name) < 0 or not known.classes.names:
        if found := _PREFIXED.fullmatch(name):
            yield f"{found[1]}{found[2]}*", found[3]
        for gap in re.finditer(r"[_.: -]+", name):
            before, after = name[: gap.start()], name[gap.end() :]
            if known.classes.index(after) >= 0 and not (found and found[3] == after):
                yield f"{before}{gap[0]}*", after
            if known.classes.index(before) >= 0 or re.fullmatch(
                "(?i)logit|prob|score|votes|count", after
            ):
                yield f"*{gap[0]}{after}", before


def families(columns: Sequence[Column], known: Known) -> list[Block]:
    """Columns that came from one list, or whose headings share a prefix or a suffix."""
    found: dict[str, list[tuple[Column, str]]] = defaultdict(list)
    for column in columns:
        for pattern, name in (
            _splits(column, known) if not is_called(column, headings.SUMMARY) else ()
        ):
            found[pattern].append((column, name))
    blocks = [
        Block(key, [c for c, _ in pairs], [n for _, n in pairs])
        for key, pairs in found.items()
        if len(pairs) > 1
    ]
    claimed = {column for block in blocks for column in block.columns}
    everything = all(c in claimed or c.is_whole or is_called(c, headings.SUMMARY) for c in columns)
    # A short prefix may be part of a name, as in "x_ray", unless it explains every column.
    return [
        block for block in blocks
        if everything or block.columns[0].group or is_numbered(block.names) or fits_classes(block, known)
        or is_called(block.selector.strip("*"), r"(.* )?(logit|prob|score|vote|count|emb|feat)\w*\W*")
    ]  # fmt: skip


def fits_classes(block: Block, known: Known) -> bool:
    return bool((known.classes.find(block.names) >= 0).all())


def _summing_to_one(table: Table, columns: list[Column]) -> list[list[Column]]:
    """The runs of columns that come nearest to a sum of 1, if that is near enough."""
    values = head_numbers(table, columns)[:30]
    sums = np.pad(values.cumsum(axis=1), ((0, 0), (1, 0)))
    errors = np.array(
        [misses_one(sums - sums[:, [start]]) for start in range(min(len(columns), 64))]
    )
    best = errors.min()
    runs = [
        range(a, b)
        for a, b in np.argwhere(errors <= 2 * best + 1e-4)
        if b - a > 1 and best < SUM_TOLERANCE
    ]
    widest = [
        run
        for run in runs
        if not any(o != run and o.start <= run.start and run.stop <= o.stop for o in runs)
    ]
    return [columns[run.start : run.stop] for run in widest] or [columns]


def _without_statistics(table: Table, columns: list[Column]) -> list[Column]:
    """Among counts of classes that nothing names. A class's count takes votes from the others."""
    if 2 * sum(c.is_whole for c in columns) > len(columns):
        columns = [c for c in columns if c.is_whole]
    values = head_numbers(table, columns)
    totals, zeros, kept = values.sum(axis=1), (values == 0).mean(axis=0), []
    for column, own, share in zip(columns, values.T, zeros, strict=True):
        is_usual = is_called(column, *headings.BOOKKEEPING, headings.SUMMARY)
        is_odd = len(own) >= 10 and share == 0 and np.median(zeros) > 0.2
        if len(columns) > 2 and np.array_equal(2 * own, totals):
            continue
        if not (is_usual or is_odd) or np.var(totals) < np.var(totals - own):
            kept.append(column)
        elif not (
            np.ptp(own) == 0
            or column.is_distinct
            or is_called(
                column,
                headings.LABEL,
                headings.TRUTH,
                headings.PREDICTION,
                headings.SUMMARY,
                "fold|split",
            )
        ):
            readings = [",".join(c.key for c in columns if c is not x) for x in (None, column)]
            raise two_readings(table, column.title, ["a class", "a note"], readings)
    return kept


def _unexplained(table: Table, columns: list[Column], role: str) -> list[list[Column]]:
    """The class columns among those that no list and no heading explains."""
    if role == "votes":
        return [_without_statistics(table, columns)]
    kept = [c for c in columns if not (c.is_whole and is_called(c, *headings.BOOKKEEPING))]
    if role != "features" and len(table) >= 10 and any(c.is_fraction for c in kept):
        # A reference class has logits of 0, and rounding can leave a rare class only 0 and 1.
        whole = [
            c for c in kept if c.is_whole and head_numbers(table, [c]).max() > (role == "probs")
        ]
        if whole and whole[0].name is None and role != "prior":
            others = [c.position for c in kept if c not in whole]
            raise InputError(
                f"In {table.source}, {whole[0].title} holds whole numbers, like labels, ids or votes, "
                f"beside the {role}. Pick the columns, as in {table.source}::{others[0]}:{others[-1] + 1}."
            )
        percent = role == "probs" and misses_one(head_numbers(table, kept).sum(axis=1)) < 1e-3
        kept = kept if percent else [c for c in kept if c not in whole]
    summaries = [c for c in kept if is_called(c, headings.SUMMARY)]
    if (
        role == "logits"
        and (odd := [c for c in summaries if c.is_fraction])
        and len(kept) > len(summaries)
    ):
        # Probabilities must sum to 1, but nothing would show that a class of logits was dropped.
        raise InputError(
            f"In {table.source}, {odd[0].title} could be a class or a summary. List the classes "
            "(--classes), or pick the columns with FILE::COLUMNS."
        )
    if (
        role == "probs"
        and len(kept) > 1
        and misses_one(head_numbers(table, kept).sum(axis=1)) > 1e-4
    ):
        return _summing_to_one(table, [c for c in kept if c not in summaries] or kept)
    return [kept if role == "probs" else [c for c in kept if c not in summaries] or kept]


def _fitness(table: Table, block: Block, role: str, known: Known) -> tuple[bool, ...]:
    """Content first, and headings only after it."""
    values, count = head_numbers(table, block.columns), known.classes.count
    sums_to_one = values.min() >= 0 and misses_one(values.sum(axis=1)) < 0.1
    is_whole = all(column.is_whole for column in block.columns)
    content = {
        "probs": sums_to_one,
        "logits": not sums_to_one and not is_whole,
        "votes": values.min() >= 0 and (is_whole or sums_to_one),
    }
    is_named = all(block.names) and not is_numbered(block.names)
    return (
        bool(content.get(role, True)),
        role == "features"
        or fits_classes(block, known)
        or len(block.columns) == (count or len(block.columns)),
        is_named and fits_classes(block, known) and (is_whole or role != "votes"),
        bool(re.search(rf"\b({headings.SCORES[role]})\b", headings.word(block.selector)))
        and "," not in block.selector,
        role == "votes" and is_whole,
        is_named and bool(block.columns[0].group),
    )


def find_block(
    table: Table, offered: Sequence[Column], role: str, known: Known, picked: bool
) -> Block | None:
    """The role's columns under their class names. With `picked`, the user chose all of `offered`."""
    columns = (
        list(offered)
        if picked
        else [
            c for c in offered if not (c.is_text or is_index(c) or (c.is_blank and role != "votes"))
        ]
    )
    found = [
        block
        for block in families(columns, known)
        if role != "features" or not all(block.names) or all(map(str.isdecimal, block.names))
    ]
    if picked:
        return next((b for b in found if len(b.columns) == len(columns)), Block.plain(columns))
    claimed = {column for block in found for column in block.columns}
    rest = [c for c in columns if c not in claimed]
    named = [c for c in rest if role != "features" and known.classes.index(c.name or "") >= 0]
    if len(named) > 1 and len(named) == known.classes.count:
        found.append(Block.plain(named))
    elif rest and (
        not found
        or (
            role != "features"
            and sum(c.is_fraction and not is_called(c, headings.SUMMARY) for c in rest) > 1
        )
    ):
        found += [Block.plain(run) for run in _unexplained(table, rest, role) if run]
    if len(found) < 2:
        return found[0] if found else None
    fitness = [_fitness(table, block, role, known) for block in found]
    best = [block for block, fit in zip(found, fitness, strict=True) if fit == max(fitness)]
    if len(best) > 1:
        titles = [listing(block.selector.split(","), 3) for block in best]
        raise two_readings(table, f"the {role}", titles, [block.selector for block in best])
    return best[0]


def class_names(block: Block, role: str, known: Known) -> list[str] | None:
    """None where the columns are only numbered. A prefix goes if it is the role's, or must."""
    headed = [column.name or "" for column in block.columns]
    is_usual = is_called(block.selector.strip("*"), rf"({headings.SCORES[role]})\W*")
    keeps_prefix = "*" in block.selector and not (
        is_usual
        or fits_classes(block, known)
        or is_numbered(block.names)
        or block.selector[0] == "*"
    )
    names = headed if keeps_prefix else block.names
    numbers = [plain_number(name) for name in names]
    if not all(names) or (
        numbers == [str(i) for i in range(len(names))]
        and not (known.classes.names and fits_classes(block, known))
    ):
        return None
    return names
