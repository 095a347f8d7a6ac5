"""The word beside a number, which says which parameter it is for."""

import re

from mnemobus.actors.lib.language.glossary import split_name

_GROUPS = """people person persons ways guests 人 位; amount price cost
total money dollars dollar usd eur euros yuan 元 块;
    miles mile mi 英里; km kilometres kilometers kilometre kilometer 公里 千米; metres meters 米; feet foot ft 英尺;
    kg kilograms kilos 公斤 千克; pounds lb lbs 磅; seconds second secs 秒; minutes minute mins 分钟; hours hour 小时;
    days day 天; percent pct rate %; lines line 行; celsius 摄氏度; fahrenheit 华氏度; width wide 宽; height tall 高"""
_UNITS = {word: group.split()[0] for group in _GROUPS.split(";") for word in group.split()}
_AFTER = re.compile(
    r"\s*个?("
    + "|".join(
        re.escape(unit) + r"\b" * unit.isalpha() * unit.isascii() for unit in sorted(_UNITS, key=len, reverse=True)
    )
    + "|[a-z]+)",
    re.IGNORECASE,
)


def unit_of_parameter(name: str) -> str | None:
    return next((_UNITS[word] for word in split_name(name).lower().split() if word in _UNITS), None)


def unit_at(text: str, start: int, end: int) -> tuple[str | None, str]:
    """Return the known unit of the number at this span, and whatever word follows it."""
    found = _AFTER.match(text, end)
    word = found[1].lower() if found else ""
    return "amount" if text[max(0, start - 1) : start] in tuple("$¥￥€£") else _UNITS.get(word), word
