"""Reads a query: its keywords, its entities and its type."""

import re
from dataclasses import dataclass
from datetime import date

from mnemobus.actors.text.entities import find_entities
from mnemobus.actors.text.secrets import mask_secrets
from mnemobus.actors.text.terms import terms
from mnemobus.actors.text.words import content_words
from mnemobus.schemas.settings import QueryType, Source

_TYPES: dict[QueryType, re.Pattern[str]] = {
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
_LONGEST = 2000
PLACEHOLDERS = ("query", "keywords", "user", "number", "email", "url", "path", "quote", "start", "end")


@dataclass(frozen=True)
class Query:
    text: str
    terms: list[str]
    keywords: tuple[str, ...]
    type: QueryType
    values: dict[str, object]
    """What a database's parameters and a URL's placeholders are filled from."""

    def values_for(self, source: Source) -> dict[str, object]:
        found = {name: re.search(pattern, self.text) for name, pattern in source.patterns.items()}
        return {name: match[match.lastindex or 0] for name, match in found.items() if match} | self.values

    def fits(self, source: Source) -> bool:
        has_keyword = not source.keywords or any(each.casefold() in self.text.casefold() for each in source.keywords)
        return has_keyword and self.type in (source.query_types or (self.type,))


def understand(text: str, user: str, today: date, secret_patterns: tuple[str, ...]) -> Query:
    text = text[:_LONGEST]
    masked = mask_secrets(text, secret_patterns)
    keywords = tuple(dict.fromkeys(word.text for word in content_words(masked)))[:12]
    values: dict[str, object] = {}
    for entity in reversed(find_entities(masked, today)):
        values |= entity.value if entity.type == "date" else {entity.type: entity.value}
    kind: QueryType = next((kind for kind, pattern in _TYPES.items() if pattern.search(text)), "factual")
    return Query(
        masked, terms(text), keywords, kind, values | {"query": masked, "keywords": " ".join(keywords), "user": user}
    )
