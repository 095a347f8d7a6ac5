"""Says what an analysis found, in English or Chinese."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import date
from pathlib import PurePath
from typing import TYPE_CHECKING

from mnemobus.actors.lib.language.glossary import concepts
from mnemobus.actors.skills import DateRange
from mnemobus.actors.toolbox.tables.result import Analysis, Comparison, Filter, Language

if TYPE_CHECKING:
    from mnemobus.actors.toolbox.tables.table import Note

_PHRASES = {
    "sum": ("Total {0}", "{0}合计"),
    "mean": ("Average {0}", "{0}平均"),
    "count": ("Rows", "记录数"),
    "range": ("{0} to {1}", "{0} 至 {1}"),
    "previous": ("Against the period before", "环比"),
    "year": ("Against the year before", "同比"),
    "given": ("Against the other period", "对比"),
    "headline": ("{0}: {1}, from {2:,} row(s).", "{0}：{1}，共 {2:,} 条记录。"),
    "counted": ("There are {0:,} rows.", "共 {0:,} 条记录。"),
    "latest": ("{0} for {1}: {2}.", "{1} 的{0}：{2}。"),
    "compared": ("{0} ({1}, {2}): {3}.", "{0}（{1}，{2}）：{3}。"),
    "highest": ("Highest by {0}: {1}.", "按{0}从高到低：{1}。"),
    "lowest": ("Lowest by {0}: {1}.", "按{0}从低到高：{1}。"),
    "extremes": (
        "From {0} the high was {1} ({2}) and the low {3} ({4}).",
        "{0}，最高为 {1}（{2}），最低为 {3}（{4}）。",
    ),
    "only": ("Only rows where {0} is {1}.", "只统计{0}为{1}的记录。"),
    "except": ("Without rows where {0} is {1}.", "不含{0}为{1}的记录。"),
    "blank": ("(empty)", "（空）"),
    "list": (", ", "、"),
    "sales title": ("Sales report", "销售报表"),
    "title": ("Report on {0}", "{0} 数据报表"),
    "no rows": ("{0} has no rows for {1}.", "{0} 中没有 {1} 的数据。"),
    "none left": ("{0} has no such rows.", "{0} 中没有符合条件的数据。"),
    "few dates": (" Its dates are {0}.", "现有的日期：{0}。"),
    "many dates": (
        " It has {0:,} dates, from {1} to {2}; the latest are {3}.",
        "现有 {0:,} 个日期，从 {1} 到 {2}；最近的是 {3}。",
    ),
    "totals": ("Left out {count} totals row(s), from row {row}.", "已排除 {count} 个合计行（第 {row} 行起）。"),
    "unreadable": (
        "Left out {count:,} value(s) under {column} that cannot be read, such as {example!r} in row {row}.",
        "“{column}”列有 {count:,} 个值无法识别，未计入，例如第 {row} 行的“{example}”。",
    ),
    "sheets": (
        'This is the sheet {column}. For another ({example}), add "sheet NAME".',
        "分析的是工作表“{column}”。如需其他工作表（{example}），请加上“工作表 名称”。",
    ),
    "units": (
        "{column} mixes units ({example}), which were not converted.",
        "“{column}”列混用了不同单位（{example}），未作换算。",
    ),
    "undated": ("Left out {count:,} row(s) with no {column}.", "有 {count:,} 行没有“{column}”，未计入。"),
    "joined": ("These sheets were read as one table: {example}.", "已合并这些工作表：{example}。"),
    "carried down": (
        "{count:,} row(s) with no {column} took the one above.",
        "有 {count:,} 行没有“{column}”，沿用了上一行的。",
    ),
    "void": (
        'This counts {count:,} row(s) whose {column} is {example}. To leave them out, add "except {example}".',
        "其中有 {count:,} 行的“{column}”是“{example}”。如需排除，请加上“不含{example}”。",
    ),
    "no dates": ("The table has no dates, so all its rows are used.", "表中没有日期列，因此使用了全部记录。"),
}
_LISTED_DATES = 7
_LISTED_GROUPS = 10


def say(language: Language, phrase: str, *values: object) -> str:
    return _pluralize(_PHRASES[phrase][language == "zh"].format(*values))


def _pluralize(text: str) -> str:
    return re.sub(r"\b([\d,]+)( [a-z ]+)\(s\)", lambda found: found[1] + found[2] + "s" * (found[1] != "1"), text)


def note(language: Language, found: "Note") -> str:
    return _pluralize(_PHRASES[found.kind][language == "zh"].format(**asdict(found)))


def amount(value: float, unit: str = "") -> str:
    size = abs(value)
    digits = f"{size:,.0f}" if size == int(size) else f"{size:,.2f}" if size >= 1 else f"{size:.3g}"
    is_before = unit in ("¥", "$", "€", "£", "₹", "₩") or unit.endswith("$")
    return "-" * (value < 0) + (unit + digits if is_before else digits + " " * unit.isalpha() + unit)


def change(comparison: Comparison) -> str:
    return "–" if comparison.change is None else f"{comparison.change:+.1%}"


def days(language: Language, period: DateRange) -> str:
    return str(period.start) if period.start == period.end else say(language, "range", period.start, period.end)


def figure_name(analysis: Analysis) -> str:
    return say(analysis.language, analysis.aggregate, analysis.measure)


def title(analysis: Analysis) -> str:
    language, stem = analysis.language, PurePath(analysis.source).stem
    is_sales = "sales" in concepts(f"{stem} {analysis.measure}")
    name = say(language, "sales title") if is_sales else say(language, "title", stem)
    if analysis.period is None:
        return name
    period = days(language, analysis.period)
    return f"{name}（{period}）" if language == "zh" else f"{name} ({period})"


def _conditions(language: Language, filters: Sequence[Filter]) -> Iterator[str]:
    for condition in filters:
        values = "{} {:g}".format(*condition.bound) if condition.bound else say(language, "list").join(condition.values)
        yield say(language, "except" if condition.excluded else "only", condition.column, values)


def findings(analysis: Analysis) -> Iterator[str]:
    language, unit, name = analysis.language, analysis.unit, figure_name(analysis)
    yield from _conditions(language, analysis.filters)
    if analysis.measure is None:
        yield say(language, "counted", analysis.rows)
    else:
        yield say(language, "headline", name, amount(analysis.value, unit), analysis.rows)
    if analysis.comparisons and analysis.compared and analysis.compared_value != analysis.value:
        value = amount(analysis.compared_value or 0, unit)
        yield say(language, "latest", name, days(language, analysis.compared), value)
    for comparison in analysis.comparisons:
        kind, period = say(language, comparison.kind), days(language, comparison.period)
        yield say(language, "compared", kind, period, amount(comparison.value, unit), change(comparison))
    for number, grouping in enumerate(analysis.groupings):
        listed = [
            f"{point.label or say(language, 'blank')} {amount(point.value, unit)}"
            + ("" if point.share is None else f" ({point.share:.1%})")
            for point in grouping.groups[: 3 if number else _LISTED_GROUPS]
        ]
        separator = "；" if language == "zh" else "; "
        yield say(language, "lowest" if analysis.lowest_first else "highest", grouping.column, separator.join(listed))
    if len(trend := analysis.trend) > 2:
        high, low = (pick(trend, key=lambda point: point.value) for pick in (max, min))
        span = say(language, "range", trend[0].label, trend[-1].label)
        yield say(language, "extremes", span, high.label, amount(high.value, unit), low.label, amount(low.value, unit))


def no_rows(
    language: Language, file: str, period: DateRange | None, dates: Sequence[date], filters: Sequence[Filter]
) -> str:
    opening = say(language, "no rows", file, days(language, period)) if period else say(language, "none left", file)
    latest = say(language, "list").join(map(str, dates[-_LISTED_DATES:]))
    if len(dates) > _LISTED_DATES:
        opening += say(language, "many dates", len(dates), dates[0], dates[-1], latest)
    elif dates:
        opening += say(language, "few dates", latest)
    return " ".join([opening, *_conditions(language, filters)])
