"""What a language model may call between two steps."""

import msgspec

from mnemobus.bus import Bus
from mnemobus.schemas.memory import Recall
from mnemobus.schemas.model import Tool, ToolCall
from mnemobus.schemas.thinking import ToolResult

_RECALL = Tool(
    name="recall",
    description="Search the user's long-term memory: earlier conversations, facts and preferences.",
    parameters={
        "type": "object",
        "properties": {"query": {"type": "string", "description": "What to look for, in any language."}},
        "required": ["query"],
    },
)
TOOLS = (_RECALL,)


class _RecallArguments(msgspec.Struct):
    query: str


async def run_tool(bus: Bus, call: ToolCall, sources: tuple[str, ...], time_zone: str | None) -> ToolResult:
    """Carry out a call. The model's own mistakes come back as the result, for it to correct."""
    if call.tool != _RECALL.name:
        return ToolResult(call_id=call.id, error=f"There is no tool named {call.tool!r}. Use {_RECALL.name}.")
    try:
        arguments = msgspec.json.decode(call.arguments, type=_RecallArguments)
    except msgspec.DecodeError as error:
        return ToolResult(call_id=call.id, error=f"The arguments do not fit the schema: {error}.")
    found = await bus.ask(Recall(text=arguments.query, limit=8, strict=False, time_zone=time_zone, sources=sources))
    return ToolResult(call_id=call.id, passages=found.citations)
