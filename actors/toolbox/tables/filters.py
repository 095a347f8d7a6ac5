"""Reads which rows a question is about."""

import operator
import re
from datetime import date

import polars as pl

from mnemobus.actors.lib.language.entities import find_entities
from mnemobus.actors.lib.language.glossary import concepts
from mnemobus.actors.lib.language.table_questions import (
    BOUND,
    BOUNDS,
    CURRENCY,
    EXCEPT,
    KIND_OF_PLACE,
    LABEL_AND_COLUMN,
    VOID,
)
from mnemobus.actors.lib.text.terms import fold
from mnemobus.actors.skills import SkillError
from mnemobus.actors.toolbox.tables.result import Filter
from mnemobus.actors.toolbox.tables.table import Note, Table

_OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_MOST_VALUES = 5000


def position_of(phrase: str, words: str) -> int | None:
    pattern = rf"(?<![a-z0-9]){re.escape(phrase)}(?![a-z0-9])" if phrase.isascii() else re.escape(phrase)
    found = re.search(pattern, words)
    return found.start() if found else None


def excludes_period(question: str, today: date) -> bool:
    days = [entity for entity in find_entities(question, today) if entity.type == "date"]
    return len(days) == 1 and EXCEPT.search(question, 0, days[0].start) is not None


def filters_in(table: Table, words: str, question: str, measure: str | None, topics: set[str]) -> list[Filter]:
    """A label that the question names keeps only its rows, or after "except" drops them."""
    found: dict[str, dict[str, bool]] = {}
    taken: list[range] = []
    columns = concepts(" ".join(table.texts))
    labels = [
        (name, value)
        for name, cells in table.texts.items()
        if cells.head(2 * _MOST_VALUES).n_unique() <= _MOST_VALUES
        for value in cells.drop_nulls().unique()
    ]
    for name, value in sorted(labels, key=lambda label: (-len(label[1]), label)):
        short = KIND_OF_PLACE.sub("", fold(value))
        position = position_of(short, words) if len(short) > 1 and short in words else None
        # "Sales" is a department too, and "by region" is not a label.
        if position is not None and not any(position in span for span in taken) and concepts(short) - topics - columns:
            taken.append(range(position, position + len(short)))
            found.setdefault(name, {})[value] = EXCEPT.search(words, 0, position) is not None
    for label, kind in LABEL_AND_COLUMN.findall(question):
        for name in (name for name in table.texts if concepts(kind) & concepts(name) and name not in found):
            known = ", ".join(table.texts[name].drop_nulls().unique().sort().head(12))
            raise SkillError(f"No row of {table.name} has {label!r} under {name!r}. It has: {known}.")
    filters = [Filter(name, tuple(values), any(values.values())) for name, values in found.items()]
    for subject, relation, digits, scale in BOUND.findall(words):
        subject_concepts = concepts(subject if subject.isascii() else subject[-8:])
        column = next((name for name in table.numbers if concepts(name) & subject_concepts), measure)
        if column is not None:
            sign = next(sign for sign, pattern in BOUNDS.items() if re.fullmatch(pattern, relation))
            filters.append(Filter(column, (), False, (sign, float(digits.replace(",", "")) * (1e4 if scale else 1))))
    return filters


def passes(table: Table, wanted: Filter) -> pl.Series:
    if wanted.bound is not None:
        within: pl.Series = _OPERATORS[wanted.bound[0]](table.numbers[wanted.column], wanted.bound[1])
        return within.fill_null(False)
    return table.texts[wanted.column].is_in(wanted.values).fill_null(False) != wanted.excluded


def warnings_about(table: Table, kept: pl.Series) -> list[Note]:
    """Some rows are counted that the asker may not want added up."""
    notes = []
    for name, cells in table.texts.items():
        kept_cells = cells.gather(kept).drop_nulls()
        if CURRENCY.search(name) and kept_cells.n_unique() > 1:
            notes.append(Note("units", name, example=", ".join(kept_cells.unique().sort().head(6))))
        elif kept_cells.head(1000).n_unique() < 20 and len(void := kept_cells.filter(kept_cells.str.contains(VOID))):
            notes.append(Note("void", name, len(void), void[0]))
    return notes
