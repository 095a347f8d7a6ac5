"""Works out the figures."""

import dataclasses
from datetime import date
from typing import Any

import polars as pl
from dateutil.relativedelta import relativedelta
from msgspec.structs import replace

from mnemobus.actors.lib.text.terms import has_cjk
from mnemobus.actors.skills import DateRange, SkillError
from mnemobus.actors.toolbox.tables import narrative, periods
from mnemobus.actors.toolbox.tables.filters import excludes_period, passes, warnings_about
from mnemobus.actors.toolbox.tables.query import TableQuery, parse_question, without_names
from mnemobus.actors.toolbox.tables.result import (
    Analysis,
    AnalysisRequest,
    Comparison,
    Grain,
    Grouping,
    Language,
    Point,
    Summary,
)
from mnemobus.actors.toolbox.tables.table import Note, Table

_EVERY: dict[Grain, str] = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}
_LEAD_UP_STEPS = 13
_MOST_POINTS = 400
_MOST_SUMMARIES = 40
_DAY, _VALUE = pl.col("day"), pl.col("value")


def analyse(table: Table, request: AnalysisRequest, today: date) -> Analysis:
    """Raises SkillError if no row is left, or if a column that it needs is ambiguous."""
    question = without_names(request.question, today)
    language_sample = question if question.strip() else " ".join([*table.texts, *table.numbers])
    language: Language = "zh" if has_cjk(language_sample) else "en"
    query = parse_question(table, request, question)
    for name in (query.measure, query.date_column):
        if name in table.doubts:
            raise SkillError(table.doubts[name or ""])
    rows = pl.DataFrame({"at": pl.int_range(table.rows, eager=True)}).with_columns(
        day=table.dates[query.date_column] if query.date_column else pl.lit(None, pl.Date),
        value=table.numbers[query.measure] if query.measure else pl.lit(1.0),
    )
    for row_filter in query.filters:
        rows = rows.filter(passes(table, row_filter).gather(rows["at"]))
    if request.period and excludes_period(request.question, today):
        rows = rows.filter(~_DAY.is_between(request.period.start, request.period.end).fill_null(False))
        request = dataclasses.replace(request, period=None)
    figure = _VALUE.mean() if query.aggregate == "mean" else _VALUE.sum()
    days: list[date] = rows["day"].drop_nulls().unique().sort().to_list()
    period = request.period if query.date_column else None
    kept = _within(rows, period)
    if not kept.height:
        sheets = [narrative.note(language, note) for note in table.notes if note.kind == "sheets"]
        raise SkillError(" ".join([narrative.no_rows(language, table.name, period, days, query.filters), *sheets]))
    notes = [*table.notes, *warnings_about(table, kept["at"])]
    if request.period and not period:
        notes.append(Note("no dates"))
    elif period and (undated := rows["day"].null_count()):
        notes.append(Note("undated", query.date_column or "", undated))
    labelled = ((name, kept.with_columns(label=table.texts[name].gather(kept["at"]))) for name in query.group_by)
    groupings = (_group_rows(frame, name, figure, query, request.top) for name, frame in labelled)
    analysis = Analysis(
        title="",
        source=table.name,
        language=language,
        rows=kept.height,
        period=period or (DateRange(days[0], days[-1]) if days else None),
        filters=tuple(query.filters),
        measure=query.measure,
        aggregate=query.aggregate,
        value=_round_figure(kept.select(figure).item()),
        unit=table.units.get(query.measure or "", ""),
        summaries=_summaries(table, query, kept["at"]),
        lowest_first=query.lowest_first,
        groupings=tuple(
            grouping for grouping in groupings if grouping.count > 1 or grouping.column == query.group_by[0]
        ),
        notes=tuple(narrative.note(language, note) for note in notes),
    )
    if days:
        analysis = _over_time(analysis, rows, figure, days, request, query.grain, today)
    return replace(analysis, title=narrative.title(analysis), findings=tuple(narrative.findings(analysis)))


def _round_figure(value: Any) -> float:
    """Adding floats in another order must not change a figure."""
    return float(f"{value or 0:.13g}")


def _within(rows: pl.DataFrame, period: DateRange | None) -> pl.DataFrame:
    return rows.filter(_DAY.is_between(period.start, period.end)) if period else rows


def _summaries(table: Table, query: TableQuery, kept: pl.Series) -> tuple[Summary, ...]:
    names = sorted((name for name in query.figures if name not in table.doubts), key=lambda name: name != query.measure)
    columns = {name: table.numbers[name].gather(kept).drop_nulls() for name in names[:_MOST_SUMMARIES]}
    return tuple(
        Summary(name, len(values), *map(_round_figure, (values.sum(), values.mean(), values.min(), values.max())))
        for name, values in columns.items()
        if len(values)
    )


def _group_rows(rows: pl.DataFrame, column: str, figure: pl.Expr, query: TableQuery, top: int) -> Grouping:
    groups = rows.group_by(pl.col("label").fill_null("")).agg(figure.fill_null(0).round(8), pl.len())
    groups = groups.sort("value", "label", descending=[not query.lowest_first, False])
    # A share of a mean, or of a total that has negative parts, would mislead.
    total = float(groups["value"].sum()) if query.aggregate != "mean" and (groups["value"] >= 0).all() else 0
    points = (
        Point(label[:200], _round_figure(value), count, round(value / total, 6) if total else None)
        for label, value, count in groups.head(top).rows()
    )
    return Grouping(column, groups.height, tuple(points))


def _over_time(
    analysis: Analysis,
    rows: pl.DataFrame,
    figure: pl.Expr,
    days: list[date],
    request: AnalysisRequest,
    wanted: Grain | None,
    today: date,
) -> Analysis:
    assert analysis.period is not None
    finest = periods.own_grain(days)
    span = DateRange(max(analysis.period.start, days[0]), min(analysis.period.end, days[-1]))
    grain = wanted or periods.grain_for(span, finest)
    whole = request.period or periods.period_containing(days[-1], grain)
    # A month that is not over is compared with the same days of the one before.
    last = today if request.period else days[-1]
    is_unfinished = finest == "day" and whole.start <= last < whole.end and days[-1] <= last
    so_far = DateRange(whole.start, last) if is_unfinished else whole
    base = float(_within(rows, so_far).select(figure).item() or 0)
    length, year = periods.length_of(whole), relativedelta(years=1)
    others = {"given": request.compare_with} if request.compare_with else {"previous": periods.earlier(so_far, length)}
    if (year_before := periods.earlier(so_far, year)) not in others.values() and year_before.end < whole.start:
        others["year"] = year_before
    comparisons = []
    for kind, other in others.items():
        if (other_rows := _within(rows, other)).height:
            value = _round_figure(other_rows.select(figure).item())
            comparisons.append(Comparison(kind, other, value, round((base - value) / abs(value), 6) if value else None))  # type: ignore[arg-type]
    # One or two points make no trend, so a short period is shown with what led up to it.
    if span.start + periods.STEPS[grain] * 2 > span.end:
        span = DateRange(
            periods.period_containing(span.end, grain).start - periods.STEPS[grain] * _LEAD_UP_STEPS, span.end
        )
    by_step = _within(rows, span).group_by(_DAY.dt.truncate(_EVERY[grain]))
    points = by_step.agg(figure, pl.len()).sort("day").tail(_MOST_POINTS)
    return replace(
        analysis,
        compared=so_far,
        compared_value=_round_figure(base),
        comparisons=tuple(comparisons),
        grain=grain,
        trend=tuple(
            Point(periods.label_of(day, grain), _round_figure(value), count) for day, value, count in points.rows()
        ),
    )
