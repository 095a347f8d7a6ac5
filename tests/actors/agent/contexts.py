"""An agent's context, with no store behind it."""

from datetime import UTC, datetime

from mnemobus.schemas import AgentContext, HistoryRecord
from mnemobus.schemas.agents import ContextMetadata


def context_of(*texts, **parts):
    now = datetime.now(UTC)
    history = tuple(HistoryRecord(id=f"m{n}", role="user", content=text, timestamp=now) for n, text in enumerate(texts))
    return AgentContext(id="c", agent="a", metadata=ContextMetadata(created=now, updated=now), history=history, **parts)
