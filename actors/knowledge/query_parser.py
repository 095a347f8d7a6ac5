"""Reads a query: its keywords, its entities and its type."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from mnemobus.actors.lib.language.entities import find_entities
from mnemobus.actors.lib.language.questions import query_type_of
from mnemobus.actors.lib.language.secrets import mask_secrets
from mnemobus.actors.lib.language.words import content_words
from mnemobus.actors.lib.text.terms import terms
from mnemobus.schemas.settings import QueryType, Source

_MOST_FILLINGS = 3
_LONGEST = 2000
PLACEHOLDERS = ("query", "keywords", "user", "number", "email", "url", "path", "quote", "start", "end")


@dataclass(frozen=True)
class KnowledgeQuery:
    text: str
    terms: list[str]
    keywords: tuple[str, ...]
    type: QueryType
    values: dict[str, list[object]]
    """What a database's parameters and a URL's placeholders are filled from, in the order named."""

    def fillings(self, source: Source, names: Iterable[str]) -> list[dict[str, object]]:
        """Return none if a name has no value. A request that names two orders asks about both."""
        text = unicodedata.normalize("NFKC", self.text)
        own = {
            name: [match[match.lastindex or 0] for match in re.finditer(pattern, text)]
            for name, pattern in source.patterns.items()
        }
        found = {name: list(dict.fromkeys((own | self.values).get(name, ()))) for name in filter(None, names)}
        count = min(_MOST_FILLINGS, max(map(len, found.values()), default=1)) if all(found.values()) else 0
        return [{name: options[min(n, len(options) - 1)] for name, options in found.items()} for n in range(count)]

    def fits(self, source: Source) -> bool:
        has_keyword = not source.keywords or any(word.casefold() in self.text.casefold() for word in source.keywords)
        return has_keyword and self.type in (source.query_types or (self.type,))


def parse_query(text: str, user: str, today: date, secret_patterns: tuple[str, ...]) -> KnowledgeQuery:
    text = text[:_LONGEST]
    masked = mask_secrets(text, secret_patterns)
    keywords = tuple(dict.fromkeys(word.text for word in content_words(masked)))[:12]
    values: dict[str, list[object]] = {"query": [masked], "keywords": [" ".join(keywords)], "user": [user]}
    for entity in find_entities(unicodedata.normalize("NFKC", masked), today):
        for name, value in entity.value.items() if entity.type == "date" else [(entity.type, entity.value)]:
            values.setdefault(name, []).append(value)
    return KnowledgeQuery(masked, terms(text), keywords, query_type_of(text), values)
