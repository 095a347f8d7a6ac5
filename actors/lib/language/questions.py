"""What kind of thing a search query asks for."""

import re
from typing import cast

from mnemobus.actors.lib.text.ngram_model import load_model
from mnemobus.schemas.settings import QueryType

ASKS_WHEN = re.compile(
    r"\b(?:when|how long|(?:what|which) (?:year|month|day|date|time))\b|什么时候|何时|哪一?[天年]|几[月号]|多久",
    re.IGNORECASE,
)
ROLE_NAMES = frozenset({"user", "assistant", "agent", "system", "human", "ai", "bot", "用户", "助手"})


def query_type_of(text: str) -> QueryType:
    return cast(QueryType, load_model("query-types").label_of(text))
