"""Every text that the router learns from, in the form in which it sees requests."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from pathlib import PurePath
from typing import Literal

from mnemobus.actors.lib.language.cues import SLOT
from mnemobus.actors.lib.language.entities import find_entities, with_entities_as
from mnemobus.actors.lib.text.terms import fold
from mnemobus.actors.skills.routing.background import BACKGROUND
from mnemobus.actors.skills.routing.chain_examples import CHAINS
from mnemobus.schemas.plans import Entity
from mnemobus.schemas.skills import BUILT_IN_SOURCE, SkillInfo

Chain = tuple[str, ...]

_TABLES = (".json", ".csv", ".tsv", ".xlsx", ".xls", ".jsonl")
_TEXTS = (".txt", ".md", ".rst", ".log", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".conf", ".py", ".js", ".ts", ".sh")
_STAND_INS = {"email": " name@example.com ", "url": " https://example.com ", "quote": '"text"'}
_LONGEST = 600


@dataclass(frozen=True)
class Example:
    text: str
    steps: Chain
    kind: Literal["name", "description", "example", "lesson", "background"]
    is_shipped: bool = False


def stand_in(entity: Entity) -> str:
    """Which file or address is named says nothing of the skill. That one is named, and of what kind, does."""
    if entity.type != "path":
        return _STAND_INS.get(entity.type, entity.text)
    suffix = PurePath(entity.value).suffix.lower()
    if re.search(r"(?:package|config|settings|manifest|composer|lock)\.json$", entity.value):
        return " file.txt "
    if suffix in _TABLES:
        return " data.csv "
    if suffix in _TEXTS or (not suffix and re.match(r"\.\w|[A-Z]{4}|[A-Z]\w+file", entity.value)):
        return " file.txt "
    return f" file{suffix} " if suffix else " folder/ "


def tidy_text(text: str) -> str:
    return " ".join(text.split())[:_LONGEST]


@lru_cache(maxsize=32_768)
def as_routed(text: str) -> str:
    text = text[: 4 * _LONGEST]
    return tidy_text(with_entities_as(text, find_entities(text, date(2000, 1, 1)), stand_in))


def key_of(text: str) -> str:
    """Equal for two requests that differ only in case, spacing and closing punctuation."""
    return "".join(fold(text).split()).rstrip(".!?。")


def split_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[_&-]+", " ", name).lower()


def examples_of(skills: Sequence[SkillInfo], lessons: Mapping[str, Chain]) -> list[Example]:
    """A lesson overrules any other example with its text. One that names a missing skill waits for it."""
    names = {info.name for info in skills}
    taught = {as_routed(text): steps for text, steps in lessons.items() if names.issuperset(steps)}
    overruled = set(map(key_of, taught))
    others = [
        example
        for example in _declared_examples(skills)
        if example.kind in ("name", "description") or key_of(example.text) not in overruled
    ]
    return [*dict.fromkeys(others), *(Example(text, steps, "lesson") for text, steps in taught.items())]


def _declared_examples(skills: Iterable[SkillInfo]) -> Iterator[Example]:
    built_in = {info.name for info in skills if info.source == BUILT_IN_SOURCE}
    for info in skills:
        own, is_shipped = (info.name,), info.name in built_in
        if key_of(split_words(info.name)) != key_of(split_words(info.description)):
            yield Example(split_words(info.name), own, "name", is_shipped)
        for text in (info.description, *info.capabilities):
            yield Example(tidy_text(split_words(text) if text == info.name else text), own, "description", is_shipped)
        for text in filter(str.strip, info.examples):
            yield Example(as_routed(SLOT.sub(r'"\1"' if is_shipped else r"\1", text)), own, "example", is_shipped)
    for steps, texts in CHAINS.items():
        if built_in.issuperset(steps):
            yield from (Example(as_routed(text), steps, "example", True) for text in texts)
    yield from (Example(as_routed(text), (), "background", True) for text in BACKGROUND)
