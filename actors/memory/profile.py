"""Draws a user's profile from their records. Each trait names the records that show it."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from mnemobus.actors.lib.language.key_phrases import best_phrases, phrases_in
from mnemobus.actors.lib.language.sentences import is_polite, mood_of_message
from mnemobus.actors.lib.language.user_traits import ASKS_BASICS, COURTESY, SAYS_LEVEL, SAYS_STYLE, TECHNICAL
from mnemobus.actors.lib.text.terms import has_cjk
from mnemobus.actors.lib.text.tokens import estimate_tokens
from mnemobus.schemas.memory import PROFILE_KEY, Profile, Record, Trait

_ENOUGH_MESSAGES = 5
_SHOWN_SOURCES = 5
_TOPICS = 8
_PARTS_OF_DAY = ("at night", "in the morning", "in the afternoon", "in the evening")


def build_profile(said: Sequence[Record], kept: Sequence[Record]) -> Profile:
    """`said` has the user's latest messages, and `kept` their facts and the like. Both are latest first."""
    current = [record for record in kept if not record.replaced_by]
    chosen = {record.key: Trait(value=record.text, sources=(record.id,), stated=True) for record in current[::-1]}
    by_id = {record.id: record for record in (*said, *current)}
    everything = sorted(by_id.values(), key=lambda record: record.time, reverse=True)
    last = next((record for record in everything if record.origin != "derived"), None)
    topics = chosen.get(f"{PROFILE_KEY}topics")
    return Profile(
        preferences=_traits_of_kind(current, "preference"),
        expertise=chosen.get(f"{PROFILE_KEY}expertise") or _stated(everything, SAYS_LEVEL) or _expertise(said),
        style=chosen.get(f"{PROFILE_KEY}style") or _stated(everything, SAYS_STYLE) or _style(said),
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


def _stated(records: Sequence[Record], wordings: Mapping[str, re.Pattern[str]]) -> Trait | None:
    for record in records:
        for value, wording in wordings.items():
            if wording.search(record.text[:1000]):
                return _trait(value, [record], stated=True)
    return None


def _expertise(said: Sequence[Record]) -> Trait | None:
    technical = [record for record in said if TECHNICAL.search(record.text[:1000])]
    basic = [record for record in said if ASKS_BASICS.search(record.text[:1000])]
    if len(said) < _ENOUGH_MESSAGES or max(len(technical), len(basic)) < 2:
        return None
    if len(basic) >= len(technical):
        return _trait("beginner", basic)
    return _trait("expert" if len(technical) > 0.4 * len(said) else "intermediate", technical)


def _style(said: Sequence[Record]) -> Trait | None:
    if len(said) < _ENOUGH_MESSAGES:
        return None
    by_length = sorted(said, key=lambda record: estimate_tokens(record.text[:2000]))
    usual = statistics.median(estimate_tokens(record.text[:2000]) for record in by_length)
    length = "concise" if usual < 18 else "detailed" if usual > 50 else "moderate"
    polite = [record for record in said if is_polite(record.text) or COURTESY.search(record.text)]
    middle = by_length[max(0, len(by_length) // 2 - 2) :]
    return _trait(f"{length}, polite", polite) if len(polite) > 0.4 * len(said) else _trait(length, middle)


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
