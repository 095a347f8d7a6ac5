"""Finds the numbers, days and names in a text, which a summary must keep."""

import re
from typing import Literal

from mnemobus.actors.lib.language.words import words

_NUMERAL = (
    r"(?:(?<![A-Za-z\d])\d[\d,.]*|[零二两三四五六七八九十百千万半][零一二两三四五六七八九十百千万]*|一[零十百千万][零一二两三四五六七八九十百千万]*"
    r"|一(?=个?(?:小时|分钟|秒|天|周|月|年|点钟|点半|米|岁|楼|号))"
    r"|\b(?:one(?! (?:sec|moment|of|more))|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen"
    r"|twenty|thirty|forty|fifty|sixty"
    r"|ninety|hundred|thousand|half|twice|dozen)\b)"
)
_MONTH_OR_WEEKDAY = (
    r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|tember|ober|ember)?\b"
    r"|\b(?:mon|tues|wednes|thurs|fri|satur|sun|week)days?\b"
)
_DAY = (
    rf"{_MONTH_OR_WEEKDAY}|\b(?:today|yesterday|tomorrow|tonight|weekends?|the first|\d+(?:st|nd|rd|th)|(?:19"
    rf"|20)\d\d|ago"
    r"|(?:last|next|every) (?:day|week|month|year)|spring|summer|autumn|fall|winter|christmas)\b"
    rf"|\b\d\d?/\d|\d{{4}}-\d\d|{_NUMERAL}\s*(?:年(?!级)|月|号(?!线|楼)|日)|(?:周|星期|礼拜)[一二三四五六日天末]"
    r"|[今明昨去前后每][天年晚早]|[上下每]个?[周月]|[年月][底初]|春节|国庆|元旦|中秋"
)
_SHAPES = {"number": re.compile(_NUMERAL, re.IGNORECASE), "day": re.compile(_DAY, re.IGNORECASE)}
_CALENDAR_WORD = re.compile(_MONTH_OR_WEEKDAY, re.IGNORECASE)


def values_in(text: str, *shapes: Literal["name", "number", "day"]) -> list[str]:
    found = [match[0].strip() for shape in shapes if shape != "name" for match in _SHAPES[shape].finditer(text)]
    names = [word.text for word in words(text) if word.word_class == "name"] if "name" in shapes else []
    return found + [name for name in names if not _CALENDAR_WORD.fullmatch(name)]
