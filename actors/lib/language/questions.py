"""Reads a question: what it is about, and what kind of thing would answer it."""

import re
from dataclasses import dataclass

from mnemobus.actors.lib.language.words import Word, content_words
from mnemobus.actors.lib.text.word_lists import word_set
from mnemobus.schemas.settings import QueryType

# How a question is worded, and the shape that its answer must have. The first that fits is taken.
_ASKS_FOR = [
    (shape, re.compile(pattern, re.IGNORECASE))
    for shape, pattern in (
        ("age", r"\bhow old\b|几岁|多大(?:年纪|年龄|岁数)|年龄|(?<=今年)多大"),
        ("frequency", r"\bhow often\b|多久(?=.{0,4}一次)|几次"),
        ("duration", r"\bhow long\b(?! can)|多久|多长时间|多少(?:分钟|小时|天)|几(?:分钟|个?小时|天)"),
        ("money", r"\bhow much\b(?=.*\b(?:cost|pay|paid|spend|charge|is|was|are)\b)|多少钱|几块钱"),
        ("clock", r"\bwhat time\b|几点"),
        ("day", r"\b(?:what|which) (?:day|date|month|year)s?\b|哪一?[天年]|几[月号](?!线|楼)|星期几|周几"),
        ("time", r"\bwhen\b(?! i\b)|什么时候|啥时候|何时"),
        ("number", r"\bhow (?:many|much|big|large|long|tall|far|high|fast|heavy|warm)\b|多[大高重远长]|几"),
        ("person", r"\bwho(?:m|se)?\b|谁"),
        ("place", r"\bwhere\b|哪[儿里]|(?<=[在去到放住])哪(?![个家种款台些位])"),
        ("phone", r"\b(?:phone|mobile|cell) number\b|电话(?:号码)?(?=是?多少)|手机号码?"),
        ("email", r"\be-?mail address\b|邮箱地址"),
        ("host", r"\b(?:url|hostname|ip(?: address)?)\b|网址|域名"),
        ("port", r"\bport\b|端口"),
        ("version", r"\bversion\b|版本"),
        ("secret", r"\b(?:password|passcode|passphrase|pin)\b|密码|口令"),
        ("colour", r"\bcolou?r\b|颜色"),
        ("naming", r"\b(?:name|called)\b|叫(?:什么|啥)(?:名字)?|名字"),
        ("name", r"\b(?:brand|model)\b(?= is| of)|牌子|品牌|型号"),
        ("digits", r"多少"),
    )
]
_PAST = re.compile(r"\b(?:used? to|before|previous(?:ly)?|formerly|originally)\b|以前|之前|原来|原先|曾经", re.I)
_CHOICE = re.compile(r"\bor\b|还是|或", re.IGNORECASE)
_SAYING = word_set("tell told remind recall remember know say said mention mentioned 告诉 知道 记得 说 提到 做 干")
_FILLER = _SAYING | word_set(
    """use using used kind type sort thing get got go going like current currently usual usually normally again anyway
    need want ok okay right user 用 使用 弄 搞 平时 一般 通常 具体 到底 大概 一共 需要 想 该 用户 种 款 家 里 上 下 中
    个 位 部 台 门 次 一次 东西 事 事情 地方 放 开 走 跑 花 写"""
)
"""Words that say what a question is about only if nothing else in it does."""


@dataclass(frozen=True)
class ParsedQuestion:
    text: str
    concepts: tuple[Word, ...]
    """The words that say what it is about."""
    shape: str | None
    """What any answer has, such as a number for "how many". See `values_in`."""
    is_about_the_past: bool
    offers_choice: bool
    """As in "tea or coffee?", where an answer need name only one."""


def parse_question(text: str) -> ParsedQuestion:
    shape, asked = next(((shape, match) for shape, asks in _ASKS_FOR if (match := asks.search(text))), (None, None))
    start, end = asked.span() if asked else (0, 0)
    # Blanked before the text is split, or the segmenter would fuse 猫 with the 叫 of 叫什么.
    about = content_words(text[:start] + " " * (end - start) + text[end:])
    telling = [word for word in about if word.text.lower() not in _FILLER]
    concepts = {word.key: word for word in telling or [word for word in about if word.text.lower() not in _SAYING]}
    return ParsedQuestion(text, tuple(concepts.values()), shape, bool(_PAST.search(text)), bool(_CHOICE.search(text)))


ASKS_WHEN = re.compile(
    r"\b(?:when|how long|(?:what|which) (?:year|month|day|date|time))\b|什么时候|何时|哪一?[天年]|几[月号]|多久",
    re.IGNORECASE,
)
ROLE_NAMES = frozenset({"user", "assistant", "agent", "system", "human", "ai", "bot", "用户", "助手"})

QUERY_TYPES: dict[QueryType, re.Pattern[str]] = {
    "procedural": re.compile(
        r"\bhow (?:do|to|can|should|would) |\b(?:steps?|set ?up|install|guide|procedure)\b|怎么(?!样)|如何"
        r"|怎样|步骤|流程|教程",
        re.IGNORECASE,
    ),
    "conceptual": re.compile(
        r"\b(?:why|explain|differen\w+|compare|means?|how does|what (?:is|are) an?)\b|为什么|什么是|原理|区别"
        r"|概念|解释|意思",
        re.IGNORECASE,
    ),
}
