"""Names and describes a node as a span, by OpenTelemetry's conventions for generative AI."""

from typing import Any

import msgspec

from mnemobus.actors.lib.language.secrets import mask_json, mask_secrets
from mnemobus.actors.lib.text.loose_json import dig, items_at
from mnemobus.schemas.graph import OPENINGS, Node
from mnemobus.schemas.settings import Settings

_LONGEST = 8000


def describe(node: Node, settings: Settings) -> tuple[str, dict[str, Any]]:
    """Return the span's name and attributes."""
    model = {"gen_ai.provider.name": settings.model.provider, "gen_ai.request.model": settings.model.name}
    content: dict[str, Any] = {}
    attributes: dict[str, Any]
    if node.topic in (*OPENINGS, "delegated"):
        operation, target = "invoke_agent", settings.agent.name
        attributes = {"gen_ai.agent.name": target, "gen_ai.provider.name": "mnemobus"}
        request = dig(node.input, "content") or dig(node.input, "task")
        content = {"gen_ai.input.messages": _messages([("user", request)])}
    elif node.topic in ("complete", "relayed"):
        operation, target = "chat", settings.model.name
        attributes = model | {f"gen_ai.request.{name}": dig(node.input, name) for name in ("temperature", "max_tokens")}
        sent = [dig(item, "message") or item for item in items_at(node.input, "messages")]
        content = {
            "gen_ai.input.messages": _messages([(dig(message, "role"), dig(message, "content")) for message in sent]),
            "gen_ai.output.messages": _messages([("assistant", dig(node.output, "content"))]),
        }
    elif node.topic == "run_skill" or (node.topic == "decision" and node.type == "tool_call"):
        operation, target = "execute_tool", node.action
        attributes = {"gen_ai.tool.name": target, "gen_ai.tool.call.id": node.id, "gen_ai.tool.type": "function"}
        content = {
            "gen_ai.tool.call.arguments": dig(node.input, "arguments") or node.input,
            "gen_ai.tool.call.result": dig(node.output, "text") or node.output,
        }
    elif node.action in ("search_memory", "search_knowledge"):
        operation, target = "retrieval", node.action.removeprefix("search_")
        attributes = {"gen_ai.data_source.id": target}
    else:
        operation, target, attributes = "", node.action, {}
    attributes |= {
        "gen_ai.operation.name": operation or None,
        "gen_ai.conversation.id": node.session,
        "gen_ai.usage.input_tokens": node.metadata.get("input_tokens"),
        "gen_ai.usage.output_tokens": node.metadata.get("output_tokens"),
        "gen_ai.usage.cache_read.input_tokens": node.metadata.get("cached_tokens"),
        "error.type": "_OTHER" if node.error else None,
        **{f"mnemobus.{name}": getattr(node, name) for name in ("id", "turn", "type", "actor")},
    }
    for name, value in content.items() if settings.telemetry.content else ():
        attributes[name] = mask_json(msgspec.json.encode(value).decode(), settings.privacy.patterns)
    return f"{operation} {target}".strip(), {name: value for name, value in attributes.items() if value is not None}


def error_text(node: Node, settings: Settings) -> str | None:
    """An error may quote the user."""
    return mask_secrets(node.error or "", settings.privacy.patterns)[:_LONGEST] if settings.telemetry.content else None


def _messages(messages: list[tuple[Any, Any]]) -> list[dict[str, Any]]:
    return [{"role": role, "parts": [{"type": "text", "content": str(text)}]} for role, text in messages if text]
