"""The shapes of values: what a number, a time, a price or an address looks like in either language."""

import re

from mnemobus.actors.lib.language.words import words

NUMERAL = (
    r"(?:(?<![A-Za-z\d])\d[\d,.]*|[零二两三四五六七八九十百千万半][零一二两三四五六七八九十百千万]*|一[零十百千万][零一二两三四五六七八九十百千万]*"
    r"|一(?=个?(?:小时|分钟|秒|天|周|月|年|点钟|点半|米|岁|楼|号))"
    r"|\b(?:one(?! (?:sec|moment|of|more))|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen"
    r"|twenty|thirty|forty|fifty|sixty"
    r"|ninety|hundred|thousand|half|twice|dozen)\b)"
)
_TIME_UNIT = (
    r"(?:(?:ms|s|h|secs?|(?:milli)?seconds?|mins?|minutes?|hours?|days?|nights?|weeks?|months?|years?)\b"
    r"|个?半?(?:毫秒|秒|分钟|小时|天|周|星期|个月|年(?!级)))"
)
_CLOCK = rf"\d:\d\d|\d\s?[ap]m\b|\b(?:at|by|around|until) {NUMERAL}(?![\d.]*\w)|\b(?:noon|midnight)\b|{NUMERAL}\s*点半?"
_MONTH_OR_WEEKDAY = (
    r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|tember|ober|ember)?\b"
    r"|\b(?:mon|tues|wednes|thurs|fri|satur|sun|week)days?\b"
)
_DAY = (
    rf"{_MONTH_OR_WEEKDAY}|\b(?:today|yesterday|tomorrow|tonight|weekends?|the first|\d+(?:st|nd|rd|th)|(?:19"
    rf"|20)\d\d|ago"
    r"|(?:last|next|every) (?:day|week|month|year)|spring|summer|autumn|fall|winter|christmas)\b"
    rf"|\b\d\d?/\d|\d{{4}}-\d\d|{NUMERAL}\s*(?:年(?!级)|月|号(?!线|楼)|日)|(?:周|星期|礼拜)[一二三四五六日天末]"
    r"|[今明昨去前后每][天年晚早]|[上下每]个?[周月]|[年月][底初]|春节|国庆|元旦|中秋"
)
_PART_OF_DAY = (
    r"\b(?:morning|afternoon|evening|night|dawn|dusk|sunrise|sunset|lunchtime|bedtime|after|before|during|when(?:ever)?"
    r"|every)s?\b|傍晚|半夜|时候|[早晚]上|[上中下]午|凌晨|[之以睡饭][前后]"
)

SHAPES = {
    name: re.compile(pattern, re.IGNORECASE)
    for name, pattern in {
        "number": NUMERAL,
        "digits": rf"\d+|{NUMERAL}",
        "age": rf"{NUMERAL}\s*(?:岁|了|years?|months?|$|[,.] )|\bborn\b|出生",
        "frequency": r"\b(?:every|each|(?:dai|week|month|year|hour|night)ly|times|once|twice)\b|每"
        r"|[\d一两三四五]+\s*[次遍]|[年月周天].?一次",
        "duration": rf"{NUMERAL}[\s-]*{_TIME_UNIT}|\b(?:since|until|an? (?:hour|day|week|month|year))\b",
        "money": rf"[$€£¥]\s?\d[\d,.]*k?|{NUMERAL}\s*(?:[元块万千k]|dollars?|euros?|pounds?|bucks|usd|rmb)"
        rf"|(?:cost|pay|paid|price|rent|fee|budget|salary|预算|价|费|租|工资)\D{{0,12}}{NUMERAL}",
        "clock": _CLOCK,
        "day": _DAY,
        "time": f"{_CLOCK}|{_DAY}|{_PART_OF_DAY}",
        "place": r"\b(?:in|at|on|to|under|from|near|inside|behind|by|into|seat|hotel)\b|[在到去放回住于存]"
        r"|[那这][边里儿]|老家|地址",
        "phone": r"\d(?:[ -]?\d){6,}",
        "email": r"\S+@\S+",
        "host": r"\w://\S+|\b[\w-]+(?:\.[\w-]+){2,}|\b[\w-]+\.(?:com|org|net|io|dev|cn)\b",
        "port": r"(?:\b(?:port|listens? on)|端口|监听)\D{0,6}\d{2,5}\b|\w:\d{4,5}\b",
        "version": r"\bv?\d+\.\d[\d.]*|(?-i:\b\w*[A-Z]\w*) v?\d{1,2}\b|\bversion|版",
        "secret": r"\b(?:password|passcode|passphrase|pin|code|combo|combination)\b|密码|口令",
        "colour": r"\b(?:red|orange|yellow|green|blue|purple|pink|brown|black|white|gr[ae]y|silver|teal|navy)\b"
        r"|色|[红黄绿蓝紫黑白灰]",
        "naming": r"\b(?:called|(?:re)?named?|nickname|call me|goes by)\b|叫|名|(?:\b(?:is|are)|是"
        r"|,) ?(?-i:[A-Z\u4e00-\u9fff])",
    }.items()
}
_CALENDAR_WORD = re.compile(_MONTH_OR_WEEKDAY, re.IGNORECASE)
_NICKNAME = re.compile(
    r"(?<=[跟和找归由是])[\u4e00-\u9fff]{2}|[小老阿][\u4e00-\u9fff]|[\u4e00-\u9fff](?:总"
    r"|经理|老师|医生|师傅|工)"
)


def values_in(text: str, shape: str) -> list[str]:
    """Return the stretches of a text that have a shape: one of SHAPES, or "name" or "person"."""
    if shape in SHAPES:
        return [match[0].strip() for match in SHAPES[shape].finditer(text)]
    names = [word for word in words(text) if word.word_class == "name" and not _CALENDAR_WORD.fullmatch(word.text)]
    if shape == "name":
        # The segmenter knows few brands, but "是格力的" can only be naming one.
        return [word.text for word in names] + re.findall(r"(?<=是)[\u4e00-\u9fff]{2,4}(?=的\W*$)", text)
    # Nothing marks a name that opens a sentence, and what follows "the" is seldom a person.
    opening = re.match(r"(?!(?:The|My|Our|We|It|This)\b)[A-Z][a-z]+\b", text)
    people = [
        word.text
        for word in names
        if (word.text.istitle() or not word.text.isascii()) and not text[: word.start].lower().endswith(("the ", "in "))
    ]
    return [*people, *_NICKNAME.findall(text), *([opening[0]] if opening else [])]
