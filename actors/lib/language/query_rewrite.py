"""Completes a request that leans on the turns before it, so that it can be searched for."""

import re
from collections.abc import Sequence

from mnemobus.actors.lib.language.words import content_words
from mnemobus.schemas.conversation import HistoryRecord

_LEANS = re.compile(
    r"\b(?:it|its|they|them|their|those|these|he|she|him|his|her|there|(?:that|this|the other|the same"
    r"|which) one)\b|\b(?:that|this)\W*$"
    r"|^\W*(?:and|what about|how about|also|then|so|why|but)\b|它|[他她]们?|[这那][个些种样里儿]|^\W*(?:那"
    r"|还有|然后|为什么)|呢\W*$|上面|刚才",
    re.IGNORECASE,
)
_GOES_ON = re.compile(
    r"(?:\b(?:yes|yeah|yep|ok|okay|sure|please|do|it|that|so|go|ahead|on|continue|again|once|more|try)\b|好的?|可以|行|是的?|嗯|继续|再[来试做]|一[次遍]|重试|[吧啊\W])++",
    re.IGNORECASE,
)
_MOST_OWN_WORDS = 6
_TURNS = 3
_BORROWED_CHARACTERS = 200


def standalone_query(text: str, history: Sequence[HistoryRecord]) -> str:
    earlier = [record.content for record in history if record.role == "user"][-_TURNS:]
    parts = [text]
    if _GOES_ON.fullmatch(text[:100]):
        # "Yes, please" asks for whatever was just offered, and "again" for whatever was just asked.
        parts += [
            *(record.content[-_BORROWED_CHARACTERS:] for record in history[-1:] if record.role == "agent"),
            *(question[:_BORROWED_CHARACTERS] for question in earlier[-1:]),
        ]
        return "\n".join(parts)
    while earlier and _leans(parts[-1]):
        # After the request, so that a number or a date of its own is the one that a source takes.
        parts.append(earlier.pop()[:_BORROWED_CHARACTERS])
    return " ".join(parts)


def _leans(text: str) -> bool:
    own = len(content_words(text[:500]))
    return own <= _MOST_OWN_WORDS and _LEANS.search(text[:500]) is not None
