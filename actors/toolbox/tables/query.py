"""Reads what a question asks of a table: which figure, grouped how, and for which rows."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

import polars as pl

from mnemobus.actors.lib.language.entities import find_entities, with_entities_as
from mnemobus.actors.lib.language.glossary import concepts, split_name
from mnemobus.actors.lib.language.table_questions import (
    COUNT,
    GRAINS,
    IDENTIFIER,
    LABELS,
    LOWEST,
    MEAN,
    MEASURES,
    NOT_ADDED,
    PARTICULAR,
    SUM,
)
from mnemobus.actors.lib.text.terms import fold
from mnemobus.actors.skills import SkillError
from mnemobus.actors.toolbox.tables.filters import filters_in, position_of
from mnemobus.actors.toolbox.tables.result import Aggregate, AnalysisRequest, Filter, Grain
from mnemobus.actors.toolbox.tables.table import Table

_GROUPINGS = 3


@dataclass(frozen=True)
class TableQuery:
    measure: str | None
    aggregate: Aggregate
    figures: list[str]
    """The columns of numbers that are amounts, and not codes."""
    date_column: str | None
    group_by: list[str]
    filters: list[Filter]
    grain: Grain | None
    lowest_first: bool


def without_names(question: str, today: date) -> str:
    """A file's name or an address says nothing of columns, nor of the asker's language."""
    entities, kept = find_entities(question, today), ("quote", "number")
    return with_entities_as(question, entities, lambda entity: entity.text if entity.type in kept else " ")


def parse_question(table: Table, request: AnalysisRequest, question: str) -> TableQuery:
    words = fold(question)
    figures = [name for name in table.numbers if not IDENTIFIER.search(split_name(name))]
    measure = _find_column(request.measure, table.numbers, "numbers") or _best_measure(table, figures, question)
    present = concepts(" ".join([table.name, *table.numbers, *table.texts, *table.dates]))
    absent = concepts(question) & PARTICULAR - present
    if request.measure is None and figures and present & {*MEASURES, "price"} and absent:
        raise SkillError(
            f"{table.name} has no column for {' or '.join(sorted(absent))}. Its figures are: {', '.join(figures)}."
        )
    aggregate: Aggregate = "sum"
    if measure is None or COUNT.search(words):
        measure, aggregate = None, "count"
    elif MEAN.search(words) or (
        measure in figures and NOT_ADDED.search(split_name(measure) + table.units.get(measure, ""))
    ):
        aggregate = "sum" if SUM.search(words) else "mean"
    by_fit = sorted(
        table.dates, key=lambda name: (-_mention(name, question), -table.dates[name].count(), table.dates[name].min())
    )
    codes = {
        name: table.numbers[name] for name in table.numbers if name not in figures and _mention(name, question) > 0.5
    }
    table.texts |= {name: values.cast(pl.String).str.strip_suffix(".0") for name, values in codes.items()}
    group_by = _find_column(request.group_by, table.texts, "labels")
    return TableQuery(
        measure=measure,
        aggregate=aggregate,
        figures=figures,
        date_column=_find_column(request.date_column, table.dates, "dates") or next(iter(by_fit), None),
        group_by=[group_by] if group_by else _best_groupings(table, question),
        filters=filters_in(table, words, question, measure, concepts(f"{table.name} {' '.join(figures)}")),
        grain=next((grain for grain, pattern in GRAINS.items() if re.search(pattern, words)), None),
        lowest_first=LOWEST.search(words) is not None,
    )


def _find_column(name: str | None, columns: Collection[str], kind: str) -> str | None:
    if name is None:
        return None
    found = next((column for column in columns if fold(column) == fold(name)), None)
    if found is None:
        raise SkillError(f"No column of {kind} is named {name!r}. There are: {', '.join(columns) or 'none'}.")
    return found


def _mention(name: str, question: str) -> float:
    """Return 0 for a column that the question does not name, and more the more exactly it does."""
    name_concepts = concepts(name)
    shared = len(name_concepts & concepts(question))
    is_spelled = len(name) > 1 and position_of(fold(split_name(name)), fold(split_name(question))) is not None
    return shared / max(len(name_concepts), 1) + shared / 100 + is_spelled


def _rank(name: str, preferred: tuple[str, ...]) -> int:
    name_concepts = concepts(name)
    return next((place for place, concept in enumerate(preferred) if concept in name_concepts), len(preferred))


def _best_measure(table: Table, figures: list[str], question: str) -> str | None:
    column_for = {concept: name for name in reversed(figures) for concept in concepts(name)}
    quantity, price = column_for.get("quantity"), column_for.get("price")
    if quantity is not None and price is not None and quantity != price and not column_for.keys() & MEASURES[:4]:
        revenue = f"{quantity} × {price}"
        table.numbers[revenue] = table.numbers[quantity] * table.numbers[price]
        table.units[revenue] = table.units.get(price, "")
        if doubt := table.doubts.get(price) or table.doubts.get(quantity):
            table.doubts[revenue] = doubt
        if not any(_mention(name, question) for name in figures):
            return revenue

    def merit(name: str) -> tuple[float, ...]:
        # "Sales data" names the table. It does not pick "sales tax" over "amount".
        mention = _mention(name, question)
        is_named = mention >= 1 or (mention > 0 and concepts(name) & concepts(question) != {"sales"})
        size = float(table.numbers[name].abs().sum())
        is_minor = bool(NOT_ADDED.search(name) or concepts(name) & {"tax", "discount", "refund"})
        return mention * is_named, -is_minor, -_rank(name, MEASURES), size

    return max(figures, key=merit, default=None)


def _best_groupings(table: Table, question: str) -> list[str]:
    counts = {name: values.n_unique() for name, values in table.texts.items()}
    identifiers = {name for name in counts if counts[name] == table.rows and IDENTIFIER.search(split_name(name))}
    named = [name for name in counts if _mention(name, question) >= 0.5 and name not in identifiers]
    useful = [
        name
        for name, count in counts.items()
        if count > 1 and (count <= max(12, table.rows // 2) or _rank(name, LABELS) < len(LABELS))
    ]
    useful = [name for name in useful if counts[name] < table.rows or not IDENTIFIER.search(split_name(name))]
    useful = [name for name in useful if 2 * table.texts[name].count() > table.rows]
    if not useful and not table.dates:
        useful = [name for name, count in counts.items() if count > 1][:1]
    ranked = sorted(
        {*named, *useful},
        key=lambda name: (-_mention(name, question) * (name in named), _rank(name, LABELS), counts[name], name),
    )
    return ranked[: max(_GROUPINGS, len(named))]
