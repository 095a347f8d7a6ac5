"""Words that show what kind of thing a search query asks for."""

import re

from mnemobus.schemas.settings import QueryType

ASKS_WHEN = re.compile(
    r"\b(?:when|how long|(?:what|which) (?:year|month|day|date|time))\b|什么时候|何时|哪一?[天年]|几[月号]|多久",
    re.IGNORECASE,
)
ROLE_NAMES = frozenset({"user", "assistant", "agent", "system", "human", "ai", "bot", "用户", "助手"})

QUERY_TYPES: dict[QueryType, re.Pattern[str]] = {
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
