"""Asks the graph how the tools on offer have failed before."""

from collections.abc import Sequence

import anyio

from mnemobus.actors.context.prompt import fences
from mnemobus.actors.context.prompt.assembly import LESSONS
from mnemobus.bus import Bus, MnemobusError
from mnemobus.schemas.conversation import Citation
from mnemobus.schemas.graph import ListFailures
from mnemobus.schemas.model import Tool

_TIMEOUT_SECONDS = 0.5
_SHORT_TIMEOUT_SECONDS = 0.03


class FailureHints:
    """A turn does without them rather than wait for a recorder that is away."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._seconds = _TIMEOUT_SECONDS

    async def about(self, tools: Sequence[Tool]) -> list[Citation]:
        limit = self._bus.settings.graph.lessons
        if not (tools and limit):
            return []
        query = ListFailures(limit=min(limit, 200), actions=tuple(tool.name for tool in tools), wait=False)
        began = anyio.current_time()
        try:
            patterns = await self._bus.ask(query, timeout=self._seconds)
        except MnemobusError:
            # After one long wait later turns are spared theirs, until an answer comes in time.
            if anyio.current_time() - began > _SHORT_TIMEOUT_SECONDS:
                self._seconds = _SHORT_TIMEOUT_SECONDS
            return []
        self._seconds = _TIMEOUT_SECONDS
        return [
            Citation(
                id=failure.examples[0].id,
                source=failure.action,
                text=f"{failure.action} failed {failure.count}×, "
                f"last with: {failure.examples[0].error} — {failure.suggestion}",
                sources=tuple(filter(None, [failure.examples[0].turn])),
            )
            for failure in patterns
        ]


def as_instruction(lessons: Sequence[Citation]) -> dict[str, str]:
    """An error is a tool's own text, so it is fenced as data."""
    block = fences.block("earlier failures", [f"- {lesson.text}" for lesson in lessons])
    return {LESSONS: f"These calls failed before. Avoid the same mistakes.\n{block}"} if lessons else {}
