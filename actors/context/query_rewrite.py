"""Completes a request that leans on the turns before it, so that it can be searched for."""

from collections.abc import Sequence

from mnemobus.actors.lib.language.words import content_words
from mnemobus.actors.lib.text.ngram_model import load_model
from mnemobus.schemas.conversation import HistoryRecord

_MOST_OWN_WORDS = 6
_TURNS = 3
_BORROWED_CHARACTERS = 200


def standalone_query(text: str, history: Sequence[HistoryRecord]) -> tuple[str, tuple[str, ...]]:
    """Return the query, and the ids whose forgetting must take every copy of it."""
    earlier = [record for record in history if record.role == "user"][-_TURNS:]
    borrowed: list[HistoryRecord] = []
    leaning = _leaning_of(text) if history else "stands"
    if leaning == "goes_on":
        # "Yes, please" asks for whatever was just offered, and "again" for whatever was just asked.
        borrowed = [*(record for record in history[-1:] if record.role == "agent"), *earlier[-1:]]
    else:
        while earlier and leaning != "stands":
            borrowed.append(earlier.pop())
            leaning = _leaning_of(borrowed[-1].content)
    parts = [
        record.content[:_BORROWED_CHARACTERS] if record.role == "user" else record.content[-_BORROWED_CHARACTERS:]
        for record in borrowed
    ]
    # The request first, so that a number or a date of its own is the one that a source takes.
    return " ".join([text, *parts]), tuple(name for record in borrowed for name in (record.id, *record.sources))


def _leaning_of(text: str) -> str:
    return load_model("leanings").label_of(text) if len(content_words(text[:500])) <= _MOST_OWN_WORDS else "stands"
