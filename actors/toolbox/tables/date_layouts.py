"""Brings the other ways of laying out dates to one: a column with a date in every row."""

import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import polars as pl

from mnemobus.actors.lib.text.terms import has_cjk
from mnemobus.actors.skills import SkillError
from mnemobus.actors.toolbox.tables.days import read_days
from mnemobus.actors.toolbox.tables.table import Conventions, Note, Table, read_table

_PARTS = (r"year|年份?", r"month|月份?", r"day|日")
_MOST_SHEETS = 60
_SPARSE = 0.8


def read_dated(path: Path, sheet: str | None, conventions: Conventions) -> Table:
    first = _reshaped(read_table(path, sheet, conventions))
    if not first.dates or not 0 < len(first.other_sheets) < _MOST_SHEETS:
        return first
    return _joined(first, [table for name in first.other_sheets if (table := _sheet(path, name, conventions))])


def _sheet(path: Path, name: str, conventions: Conventions) -> Table | None:
    try:
        return _reshaped(read_table(path, name, conventions))
    except SkillError:
        return None


def _reshaped(table: Table) -> Table:
    _join_parts(table)
    for name, days in table.dates.items():
        # A date that is written once, above the rows that share it.
        if (
            len(table.dates) == 1
            and days[0] is not None
            and days.count() == days.drop_nulls().n_unique() < _SPARSE * table.rows
        ):
            table.dates[name] = days.forward_fill()
            table.notes.append(Note("carried down", name, days.null_count()))
    return table if table.dates else _unpivoted(table)


def _join_parts(table: Table) -> None:
    year, month, day = (
        next(
            (name for name in (*table.dates, *table.numbers, *table.texts) if re.fullmatch(part, name, re.IGNORECASE)),
            None,
        )
        for part in _PARTS
    )
    if year in table.dates and month and month not in table.dates:

        def counted(name: str) -> pl.Series:
            return {**table.numbers, **table.texts}[name].cast(pl.String).str.extract(r"(\d+)").str.zfill(2)

        text = (
            table.dates[year].dt.strftime("%Y-")
            + counted(month)
            + "-"
            + (counted(day) if day and day not in table.dates else "01")
        )
        if (days := text.str.to_date("%Y-%m-%d", strict=False)).count():
            table.dates[year] = days


def _unpivoted(table: Table) -> Table:
    readings = read_days(list(table.numbers), True)
    days = next(iter(readings.values()))
    if len(days) < 2 or len(readings) > 1:
        return table
    when, value = ("日期", "数值") if has_cjk(table.name + "".join(table.texts)) else ("date", "value")
    return replace(
        table,
        texts={name: pl.concat([cells] * len(days)) for name, cells in table.texts.items()},
        numbers={value: pl.concat([table.numbers[name] for name in days])},
        dates={when: pl.concat([pl.repeat(day, table.rows, eager=True) for day in days.values()])},
        units={value: table.units.get(next(iter(days)), "")},
        doubts={value: doubt for name in days if (doubt := table.doubts.get(name))},  # noqa: B035
        rows=table.rows * len(days),
    )


def _joined(first: Table, others: list[Table]) -> Table:
    """Sheets with the same columns and no day in common, such as one for each month, are one table."""
    alike = [first, *(each for each in others if _columns(each) == _columns(first))]
    column = next(iter(first.dates))
    spans = sorted((str(each.dates[column].min()), str(each.dates[column].max())) for each in alike)
    if len(alike) == 1 or any(later[0] <= earlier[1] for earlier, later in pairwise(spans)):
        return first
    notes = [note for each in alike for note in each.notes if note.kind != "sheets"]
    return replace(
        first,
        **{
            kind: {name: pl.concat([getattr(each, kind)[name] for each in alike]) for name in getattr(first, kind)}
            for kind in ("texts", "numbers", "dates")
        },  # type: ignore[arg-type]
        notes=[Note("joined", example=", ".join(each.sheet for each in alike)), *notes],
        doubts={name: doubt for each in alike for name, doubt in each.doubts.items()},
        rows=sum(each.rows for each in alike),
    )


def _columns(table: Table) -> list[set[str]]:
    return [set(table.texts), set(table.numbers), set(table.dates)]
