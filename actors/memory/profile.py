"""Draws a user's profile from their records. Each trait names the records that show it."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice

from mnemobus.actors.lib.language.key_phrases import best_phrases, phrases_in
from mnemobus.actors.lib.language.sentences import mood_of_message
from mnemobus.actors.lib.reader.client import ReaderClient
from mnemobus.actors.lib.text.terms import has_cjk
from mnemobus.actors.lib.text.tokens import estimate_tokens
from mnemobus.schemas.memory import PROFILE_KEY, Profile, Record, Trait
from mnemobus.schemas.reader import MessageKind

_ENOUGH_MESSAGES = 5
_CLASSIFIED = 200
_SHOWN_SOURCES = 5
_TOPICS = 8
_PARTS_OF_DAY = ("at night", "in the morning", "in the afternoon", "in the evening")


async def classify_statements(reader: ReaderClient, records: Sequence[Record]) -> dict[str, MessageKind]:
    """Return the kind of each of the latest short records, by id."""
    latest = sorted(records, key=lambda record: (record.kind != "message", record.time), reverse=True)
    texts = dict(islice({record.id: record.text for record in latest if len(record.text) < 200}.items(), _CLASSIFIED))
    return {id_: own.kind for id_, own in zip(texts, await reader.classify(list(texts.values())) or (), strict=False)}


def build_profile(said: Sequence[Record], kept: Sequence[Record], kinds: Mapping[str, MessageKind]) -> Profile:
    """`said` has the user's latest messages, and `kept` their facts and the like. Both are latest first."""
    current = [record for record in kept if not record.replaced_by]
    chosen = {record.key: Trait(value=record.text, sources=(record.id,), stated=True) for record in current[::-1]}
    by_id = {record.id: record for record in (*said, *current)}
    everything = sorted(by_id.values(), key=lambda record: record.time, reverse=True)
    last = next((record for record in everything if record.origin != "derived"), None)
    topics = chosen.get(f"{PROFILE_KEY}topics")
    return Profile(
        preferences=_traits_of_kind(current, "preference"),
        expertise=chosen.get(f"{PROFILE_KEY}expertise") or _stated(everything, kinds, "beginner", "expert"),
        style=chosen.get(f"{PROFILE_KEY}style") or _stated(everything, kinds, "concise", "detailed") or _style(said),
        language=chosen.get(f"{PROFILE_KEY}language") or _language(said or current),
        topics=(topics,) if topics else _topics(said),
        patterns=(*_traits_of_kind(current, "pattern"), *_habits(said)),
        last_interaction=_trait(last.time.isoformat(timespec="seconds"), [last]) if last else None,
    )


def _trait(value: str, evidence: Sequence[Record], stated: bool = False) -> Trait:
    return Trait(value=value, sources=tuple(record.id for record in evidence[:_SHOWN_SOURCES]), stated=stated)


def _traits_of_kind(records: Sequence[Record], kind: str) -> tuple[Trait, ...]:
    plain = [record for record in records if not (record.key or "").startswith(PROFILE_KEY)]
    return tuple(_trait(record.text, [record], record.origin != "derived") for record in plain if record.kind == kind)


def _stated(records: Sequence[Record], kinds: Mapping[str, MessageKind], *values: MessageKind) -> Trait | None:
    stating = (record for record in records if kinds.get(record.id) in values)
    return next((_trait(kinds[record.id], [record], stated=True) for record in stating), None)


def _style(said: Sequence[Record]) -> Trait | None:
    if len(said) < _ENOUGH_MESSAGES:
        return None
    by_length = sorted(said, key=lambda record: estimate_tokens(record.text[:2000]))
    usual = statistics.median(estimate_tokens(record.text[:2000]) for record in by_length)
    length = "concise" if usual < 18 else "detailed" if usual > 50 else "moderate"
    middle = by_length[max(0, len(by_length) // 2 - 2) :]
    return _trait(length, middle)


def _language(records: Sequence[Record]) -> Trait | None:
    chinese = [record for record in records if has_cjk(record.text[:200])]
    if not records:
        return None
    share = len(chinese) / len(records)
    if share < 0.2:
        return _trait("English", [record for record in records if not has_cjk(record.text[:200])])
    return _trait("Chinese" if share > 0.8 else "Chinese and English", chinese)


def _topics(said: Sequence[Record]) -> tuple[Trait, ...]:
    mentions: defaultdict[str, list[Record]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for record in said:
        for phrase in {spelling.lower(): spelling for spelling in phrases_in(record.text[:500])}.values():
            mentions[spellings.setdefault(phrase.lower(), phrase)].append(record)
    # A phrase also counts wherever a longer one has it: "Docker" in "Docker image".
    evidence = {
        phrase: [record for record in said if phrase.lower() in record.text[:500].lower()]
        for phrase in sorted(mentions, key=lambda phrase: -len(mentions[phrase]))[:200]
    }
    recurring = {phrase: float(len(records)) for phrase, records in evidence.items() if len(records) > 1}
    return tuple(_trait(phrase, evidence[phrase]) for phrase in best_phrases(recurring, _TOPICS))


def _habits(said: Sequence[Record]) -> list[Trait]:
    if len(said) < 2 * _ENOUGH_MESSAGES:
        return []
    moods = {"question": "Mostly asks questions", "instruction": "Mostly gives instructions"}
    habits = []
    for labels in (
        [f"Mostly writes {_PARTS_OF_DAY[record.time.hour // 6]}" for record in said],
        [moods.get(mood_of_message(record.text[:500]), "") for record in said],
    ):
        [(label, count)] = Counter(labels).most_common(1)
        if label and count > 0.6 * len(said):
            habits.append(_trait(label, [record for record, own in zip(said, labels, strict=True) if own == label]))
    return habits
