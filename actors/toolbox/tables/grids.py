"""Reads a file as rows of text, whatever its format. Nothing here knows what a cell means."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import polars as pl

from mnemobus.actors.lib.text.charset import encoding_of
from mnemobus.actors.skills import SkillError

_LARGEST_FILE = 1 << 30
_MOST_COLUMNS = 2000
_CHUNK_ROWS = 5000
_SNIFFED_LINES = 200
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NOT_JSON = ("//", "```")


@dataclass(frozen=True)
class Grid:
    cells: pl.DataFrame
    """Row n of the file is row n - 1 here. An empty cell is null."""
    header: Sequence[str] | None = None
    """Only where the format names its columns."""
    separator: str = ""
    sheet: str = ""
    other_sheets: Sequence[str] = ()


def read_grid(path: Path, sheet: str | None) -> Grid:
    if path.exists() and not path.is_file():
        raise SkillError(f"{path} is not a file. Name the table.")
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise SkillError(f"{path.name} is over {_LARGEST_FILE >> 30} GiB. Split it.")
        data = path.read_bytes()
    except OSError as error:
        raise SkillError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if data.startswith(_WORKBOOK_MARKS):
        return _workbook(data, path.name, sheet)
    encoding = encoding_of(data)
    if encoding is None:
        raise SkillError(f"{path.name} is neither text nor a workbook. Save it as CSV or xlsx.")
    text = io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace")
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return _json(text, path.name)
    return _delimited(text, path.name)


def _frame(rows: Iterable[Sequence[str]]) -> pl.DataFrame:
    """A chunk at a time, so that a million rows are never all Python objects."""
    chunks, rest = [], iter(rows)
    while chunk := list(islice(rest, _CHUNK_ROWS)):
        if max(map(len, chunk)) > _MOST_COLUMNS:
            raise SkillError(f"The table has over {_MOST_COLUMNS:,} columns. Keep those that matter.")
        columns = list(zip_longest(*chunk)) or [(None,) * len(chunk)]
        frame = pl.DataFrame([pl.Series(str(n), column, pl.String) for n, column in enumerate(columns)])
        chunks.append(frame.select(pl.all().str.strip_chars(" \t\r\n\0\x1a\xa0\u3000\ufeff").replace("", None)))
    return pl.concat(chunks, how="diagonal", rechunk=True) if chunks else pl.DataFrame()


def _delimited(text: io.TextIOWrapper, name: str) -> Grid:
    csv.field_size_limit(1 << 24)
    head = list(islice(text, _SNIFFED_LINES))
    text.seek(0)

    def regularity(separator: str) -> tuple[float, bool, int]:
        widths = Counter(len(row) for row in csv.reader(head, delimiter=separator, skipinitialspace=True))
        count, width = max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))
        # With decimal commas every data row has the same number of commas too, but the header has none.
        return count, separator != ",", width

    separator = max(",;\t|", key=regularity) if any(regularity(mark)[0] for mark in ",;\t|") else ","
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return Grid(_frame(reader), separator=separator)
    except csv.Error as error:
        raise SkillError(
            f"{name} has a quotation mark that does not pair up, at or before line {reader.line_num} ({error}). "
            'Inside a quoted value, write each " twice.'
        ) from error


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        # Stored as a number, 1.234 is not in doubt, and one more digit keeps it so.
        return str(int(value)) if value.is_integer() else re.sub(r"(\.\d{3})$", r"\g<1>0", repr(value))
    if isinstance(value, bool | list):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def _workbook(data: bytes, name: str, wanted: str | None) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {title: book.get_sheet_by_name(title) for title in book.sheet_names}
    except CalamineError as error:
        raise SkillError(f"{name} cannot be opened ({error}). Save it again, with no password.") from error
    tables = [title for title in sheets if sheets[title].height]
    tables.sort(key=lambda title: -sheets[title].height * sheets[title].width)
    if wanted is not None:
        tables = [title for title in tables if title.casefold() == wanted.casefold()]
        if not tables:
            raise SkillError(f"{name} has no sheet {wanted!r} with data. Its sheets are {', '.join(sheets)}.")
    if not tables:
        return Grid(pl.DataFrame())
    others = [title for title in tables[1:] if sheets[title].width > 1 and sheets[title].height > 2]
    return Grid(_frame(_unmerge_rows(sheets[tables[0]])), sheet=tables[0], other_sheets=others)


def _unmerge_rows(sheet: Any) -> Iterator[list[str]]:
    """A label or a date in cells that are merged downwards belongs to every row. A number counts once."""
    rows = sheet.to_python(skip_empty_area=False) if sheet.merged_cell_ranges else sheet.iter_rows()
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        if top < len(rows) and left < len(rows[top]) and not isinstance(rows[top][left], int | float):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return (list(map(_as_text, row)) for row in rows)


def _json(text: io.TextIOWrapper, name: str) -> Grid:
    numbers: dict[str, int] = {}

    def row_of(record: Any) -> list[str]:
        if not isinstance(record, dict):
            return list(map(_as_text, record if isinstance(record, list) else [record]))
        cells = {numbers.setdefault(key, len(numbers)): value for key, value in _flatten(record, "")}
        return [_as_text(cells.get(number)) for number in range(len(numbers))]

    try:
        cells = _frame(map(row_of, _records(text, name)))
    except RecursionError as error:
        raise SkillError(f"{name} is nested too deeply. Flatten it to one object a row.") from error
    return Grid(cells, list(numbers) or None)


def _records(text: io.TextIOWrapper, name: str) -> Iterator[Any]:
    lines = ("\n" if line.lstrip().startswith(_NOT_JSON) else line for line in text)
    opening = [line.strip() for line in islice(filter(str.strip, lines), 2)]
    text.seek(0)
    lines = ("\n" if line.lstrip().startswith(_NOT_JSON) else line for line in text)
    number = 0
    try:
        if len(opening) == 2 and opening[0].startswith("{") and opening[0].endswith("}"):
            for number, line in enumerate(lines):  # noqa: B007
                if line := line.strip().strip("\ufeff"):
                    yield json.loads(line)
        elif opening:
            yield from _rows_within(json.loads("".join(lines)))
    except json.JSONDecodeError as error:
        raise SkillError(
            f"{name} is not valid JSON at line {number + error.lineno}: {error.msg}. Mend that line."
        ) from error


def _rows_within(value: Any) -> list[Any]:
    """Find the rows: a list, the longest list of objects inside an object, or an object of columns."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else []
    lists = {key: items for key, items in _flatten(value, "") if isinstance(items, list) and items}
    if tables := [items for items in lists.values() if isinstance(items[0], dict | list)]:
        names = next((items for key, items in lists.items() if key in ("columns", "headers", "fields")), None)
        rows = max(tables, key=len)
        return [names, *rows] if names and isinstance(rows[0], list) else rows
    if lists and len(lists) == len(value):
        return [dict(zip(lists, row, strict=True)) for row in zip_longest(*lists.values())]
    return [value]


def _flatten(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
