"""The tools. Their docstrings are what a model reads."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import msgspec
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from mnemobus.actors.client import AsyncClient
from mnemobus.actors.client.explanation import describe_turn
from mnemobus.bus import InputError, MnemobusError
from mnemobus.schemas.plans import PLANNING_SECONDS
from mnemobus.schemas.skills import ListSkills

_READS = ToolAnnotations(read_only_hint=True, destructive_hint=False, idempotent_hint=True, open_world_hint=False)
_MAY_ASK_SERVICES = _READS.model_copy(update={"open_world_hint": True})
"""A knowledge source can be a live API."""
_ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=True, open_world_hint=False)
_ERASES = _ADDS.model_copy(update={"destructive_hint": True})
_ACTS = ToolAnnotations(read_only_hint=False, destructive_hint=True, idempotent_hint=False, open_world_hint=True)
_INSTRUCTIONS = "The user's long-term memory and documents. Recall before you answer about their past or preferences."


def server_for(find_client: Callable[[], Awaitable[AsyncClient]]) -> MCPServer:
    server = MCPServer("mnemobus", instructions=_INSTRUCTIONS, version=version("mnemobus"), log_level="ERROR")

    @asynccontextmanager
    async def connected() -> AsyncIterator[AsyncClient]:
        try:
            yield await find_client()
        except MnemobusError as error:
            raise ToolError(str(error)) from error

    @server.tool(annotations=_ADDS)
    async def remember(text: str, key: str | None = None) -> dict[str, Any]:
        """Keep one fact or preference for later. The same key replaces the value, and keeps the old one as history."""
        async with connected() as client:
            return {"id": await client.remember(text, key=key)}

    @server.tool(annotations=_READS)
    async def recall(query: str, k: int = 10) -> dict[str, Any]:
        """Search memory by words and meaning, best first. A hit with `replaced_by` has been corrected since."""
        async with connected() as client:
            hits = await client.recall(query, k=k)
        return {"hits": [_pick(hit, "id", "kind", "text", "score", "time", "replaced_by") for hit in hits]}

    @server.tool(annotations=_ERASES)
    async def forget(ids: list[str] | None = None, matching: str | None = None) -> dict[str, Any]:
        """Erase records for good, with all text derived from them: those with these ids, or that contain `matching`."""
        async with connected() as client:
            return {"forgotten": await client.forget(*ids or (), matching=matching)}

    @server.tool(annotations=_MAY_ASK_SERVICES)
    async def search_knowledge(query: str, k: int = 10) -> dict[str, Any]:
        """Search the user's indexed documents and configured sources, best first."""
        async with connected() as client:
            hits = await client.search_knowledge(query, k=k)
        return {"hits": [_pick(hit, "id", "source", "lines", "page", "text", "score") for hit in hits]}

    @server.tool(annotations=_MAY_ASK_SERVICES)
    async def build_context(text: str, max_tokens: int | None = None, session: str | None = None) -> dict[str, Any]:
        """Build the best prompt for a message from instructions, knowledge and memory, within a budget of tokens."""
        async with connected() as client:
            prompt = await client.build_context(text, session=session, max_tokens=max_tokens)
        messages = [_pick(message, "role", "content") for message in prompt.messages]
        return {"messages": messages, "used": prompt.assembly.used}

    @server.tool(annotations=_READS)
    async def list_skills() -> dict[str, Any]:
        """List the skills that `run_skill` can run, with their effects and the schemas of their arguments."""
        async with connected() as client:
            catalogue = await client.bus.ask(ListSkills(), timeout=PLANNING_SECONDS)
        return {"skills": [_pick(skill, "name", "description", "effects", "schema") for skill in catalogue.skills]}

    @server.tool(annotations=_ACTS)
    async def run_skill(
        request: str | None = None, name: str | None = None, arguments: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        """Run the skills that a `request` in plain words needs, or one skill by its `name` with `arguments`.

        A step that needs approval waits for the user, who gives it in mnemobus. Tell them the command in the error.
        """
        async with connected() as client:
            if bool(request) == bool(name):
                raise InputError("Give either `request` or `name`.")
            answer = await (client.run_skill(name, arguments) if name else client.ask(request or "", skills_only=True))
        steps = [_pick(run, "skill", "status", "files") for run in answer.reply.runs]
        return {"turn": answer.turn, "text": answer.text, "steps": steps}

    @server.tool(annotations=_READS)
    async def explain(turn: str | None = None) -> str:
        """Show why mnemobus did what it did in a turn; by default the last."""
        async with connected() as client:
            return describe_turn(await client.explain(turn))

    return server


def _pick(value: object, *names: str) -> Any:
    return msgspec.to_builtins({name: field for name in names if (field := getattr(value, name)) is not None})
