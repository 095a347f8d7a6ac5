"""Folds new messages into a conversation's digest, from which its summary and topics are drawn."""

from collections import Counter
from collections.abc import Collection, Sequence

from msgspec import Struct

from mnemobus.actors.lib.language.key_phrases import best_phrases, phrases_in
from mnemobus.actors.lib.language.summaries import Excerpt, excerpts_of, select
from mnemobus.actors.lib.text.tokens import estimate_tokens
from mnemobus.actors.memory.sql import StoredRecord

SUMMARY_SHARE = 0.3
_SHORTEST_SUMMARY_TOKENS = 70
_RESERVE = 2
"""The digest holds this many summaries' worth, since what is left out today may fit tomorrow."""
_PHRASES_HELD = 150
_TOPICS = 5


class Digest(Struct, frozen=True, kw_only=True):
    position: int = 0
    """Every message up to this place has been folded in."""
    tokens: int = 0
    """The length of those messages."""
    excerpts: tuple[Excerpt, ...] = ()
    phrases: dict[str, float] = {}


def fold(digest: Digest, messages: Sequence[StoredRecord], cap_tokens: int) -> Digest:
    """Return the digest with these messages, which follow its `position`, folded in."""
    excerpts, phrases, tokens = list(digest.excerpts), Counter(digest.phrases), digest.tokens
    spellings = {phrase.lower(): phrase for phrase in phrases}
    for message in messages:
        record, position = message.record, message.position or 0
        is_from_user = record.role == "user"
        tokens += estimate_tokens(record.text)
        excerpts += excerpts_of(record.id, position, record.speaker or record.role or "", record.text, is_from_user)
        for phrase in set(phrases_in(record.text)):
            weight = (1.3 if is_from_user else 1.0) + 1.5 * (position == 1)
            phrases[spellings.setdefault(phrase.lower(), phrase)] += weight  # type: ignore[assignment]
    return Digest(
        position=max([digest.position, *(message.position or 0 for message in messages)]),
        tokens=tokens,
        excerpts=tuple(select(excerpts, _RESERVE * cap_tokens, _cost)),
        phrases=dict(sorted(phrases.items(), key=lambda item: (-item[1], item[0]))[:_PHRASES_HELD]),
    )


def summary_of(digest: Digest, cap_tokens: int, without: Collection[str] = (), known_tokens: int = 0) -> list[Excerpt]:
    """Return about 30% of what has been folded, less the messages in `without` and their length."""
    share = max(int(SUMMARY_SHARE * (digest.tokens - known_tokens)), _SHORTEST_SUMMARY_TOKENS)
    return select((excerpt for excerpt in digest.excerpts if excerpt.id not in without), min(share, cap_tokens), _cost)


def topics_of(digest: Digest) -> list[str]:
    return best_phrases(digest.phrases, _TOPICS)


def _cost(excerpt: Excerpt) -> int:
    # With a share of its speaker's label.
    return estimate_tokens(excerpt.text) + 2
