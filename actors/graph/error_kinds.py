"""Reduces an error's message to its kind."""

import re
from collections.abc import Iterator
from typing import Any

from mnemobus.actors.lib.text.terms import CJK

_LONGEST = 400
_MOST_VALUES = 200
_MONTH = (
    "(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sept?(?:ember)?|Oct(?:ober)?"
    "|Nov(?:ember)?|Dec(?:ember)?)"
)
_IN_PATH = r"[^\s'\"`,;:()<>，。；：、]"
_STATUS = re.compile(
    r"(?i)\b(?:HTTP|status(?: code)?|error code|errno|answered|exit(?:ed with)? code)[ :=]+"
    r"(?:[1-5]\d\d|\d\d?)\b(?![.\d]\d)|\b[45]\d\d (?:Client|Server) Error"
)
_ERROR_WORDS = frozenset({"error", "failed", "not", "found", "the", "file", "read", "write", "invalid", "unknown"})
"""An argument may be one of these by chance."""
_VARYING = tuple(
    (re.compile(pattern), label)
    for pattern, label in (
        (r"\b[a-z][a-z0-9+]{1,20}://[^\s'\"<>]*[^\s'\"<>.,;:)]", "<url>"),
        (r"[A-Za-z0-9_.+-]{1,64}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+", "<id>"),
        (r"(['\"`“「])(?=[^'\"`”」\n]*(?:[/\\]|\.[A-Za-z]\w{0,4}['\"`”」]))[^'\"`”」\n]{1,300}['\"`”」]", "<path>"),
        (r"\d{4}[-/.]\d\d?[-/.]\d\d?(?:[T ]\d\d?:\d\d[\d:.]*(?:Z|[+-]\d\d:?\d\d)?)?|\d\d?/\d\d?/\d{2,4}", "<date>"),
        (rf"\b(?:\d\d?(?:st|nd|rd|th)? {_MONTH}|{_MONTH}\.? \d+(?:st|nd|rd|th)?)\b(?:,? \d{{4}})?", "<date>"),
        (r"\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b|(?:\d+ ?[年月日号] ?){2,3}", "<date>"),
        (rf"(?<![\w/])(?:[A-Za-z]:\\|~?/|\.\.?/){_IN_PATH}*[^\s'\"`,;:()<>，。；：、.]", "<path>"),
        (rf"(?<=[{CJK}])/{_IN_PATH}+|\b[A-Za-z0-9_.-]{{2,}}(?:[/\\][A-Za-z0-9_.-]{{2,}})+/?", "<path>"),
        (
            r"(?<![\w-])[\w-]+(?:\.[\w-]+)*\.(?:csv|tsv|xlsx?|jsonl?|txt|md|pdf|docx?|py|js|ts|toml|ya?ml|html?|xml|log"
            r"|db|sql|sh|ini|cfg|conf|png|jpe?g|zip|gz|go|rs|java)(?![A-Za-z0-9])",
            "<path>",
        ),
        (r"(?<![A-Za-z0-9_])[-+$€£¥#]?\d(?:[\d,.:]*\d)?%?(?![A-Za-z0-9_]|[-.][A-Za-z0-9])", "<n>"),
        (r"(?<![A-Za-z0-9_])(?=[A-Za-z_-]*\d)[A-Za-z0-9_]+(?:[-.][A-Za-z0-9_]+)*|\b[a-f]{8,}\b", "<id>"),
    )
)
_SLOT = r"['\"`]?(?:<(?:url|id|path|date|n)>)+['\"`]?"
_SLOTS = re.compile(rf"{_SLOT}(?:[\s,/-]*(?:and |or )?{_SLOT})*")
_SHIELD = str.maketrans("0123456789", "".join(chr(0xE000 + digit) for digit in range(10)))
_UNSHIELD = {shielded: digit for digit, shielded in _SHIELD.items()}


def kind_of(error: str, arguments: Any = None) -> str:
    """Return the message with its ids, numbers, dates and paths abstracted.

    A name, an id with no digit, or a path with spaces is recognised by being among the call's `arguments`.
    """
    lines = error.strip().splitlines() or [""]
    text = " ".join((lines[-1] if "Traceback (most recent" in error else error)[: 4 * _LONGEST].split())
    for value in sorted(set(_names_in(arguments)), key=len, reverse=True):
        if value in text:
            label = "<path>" if "/" in value or "." in value else "<id>"
            text = re.sub(rf"(?<![A-Za-z0-9_]){re.escape(value)}(?![A-Za-z0-9_])", label, text)
    # A 404 and a 500 are different causes, though they differ only in a number.
    text = _STATUS.sub(lambda found: found[0].translate(_SHIELD), text)
    for pattern, label in _VARYING:
        text = pattern.sub(label, text)
    return text.translate(_UNSHIELD)[:_LONGEST]


def key_of(kind: str) -> str:
    """Equal for two kinds that differ only in what was abstracted, since one id may look like a number."""
    return "".join(_SLOTS.sub("*", kind).casefold().split()).rstrip(".。")


def _names_in(arguments: Any) -> Iterator[str]:
    waiting = [arguments]
    for value in waiting:
        if isinstance(value, dict | list) and len(waiting) < _MOST_VALUES:
            waiting += list(value.values() if isinstance(value, dict) else value)[:_MOST_VALUES]
        elif isinstance(value, str) and 2 < len(value.encode()) < 300:
            is_path = "/" in value or re.search(r"\.[A-Za-z]\w{0,4}$", value)
            if is_path or (re.fullmatch(r"\w+|(?:[A-Z]\w+ ?){2,4}", value) and value.lower() not in _ERROR_WORDS):
                yield value
