"""A prompt in each provider's format. The model actor sends it, and the graph rebuilds it."""

import re
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec.structs import replace

from mnemobus.actors.lib.language.secrets import mask_secrets
from mnemobus.schemas.model import Complete, Dialect, PromptMessage

_CACHED = {"cache_control": {"type": "ephemeral"}}


def as_sent(request: Complete, dialect: Dialect) -> dict[str, Any]:
    """Return the request's `messages`, with its `system` and `tools` where there are any."""
    parts = (_for_openai if dialect.format == "openai" else _for_anthropic)(request, dialect)
    return {name: value for name, value in parts.items() if value or name == "messages"}


def checksum_of(sent: dict[str, Any]) -> str:
    return blake2b(msgspec.json.encode(sent), digest_size=8).hexdigest()


def masked_for(source: str, request: Complete, patterns: Sequence[str]) -> Complete:
    """The context engine has masked its own prompts. This is for those of any other actor."""
    if source == "thinking":
        return request
    messages = tuple(replace(message, content=mask_secrets(message.content, patterns)) for message in request.messages)
    return replace(request, messages=messages)


def _for_openai(request: Complete, dialect: Dialect) -> dict[str, Any]:
    messages = [openai_message(message, not dialect.drops_thinking) for message in request.messages]
    if dialect.joins_system and [message["role"] for message in messages[:2]] == ["system"] * 2:
        messages[:2] = [{"role": "system", "content": "\n\n".join(message["content"] for message in messages[:2])}]
    functions = [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters} for tool in request.tools
    ]
    return {"messages": messages, "tools": [{"type": "function", "function": function} for function in functions]}


def _for_anthropic(request: Complete, dialect: Dialect) -> dict[str, Any]:
    system: list[dict[str, Any]] = [
        {"type": "text", "text": message.content} for message in request.messages if message.role == "system"
    ]
    if system and not dialect.drops_caching:
        system[0] |= _CACHED
    tools = [
        {"name": tool.name, "description": tool.description, "input_schema": tool.parameters} for tool in request.tools
    ]
    return {"system": system, "messages": _anthropic_messages(request.messages), "tools": tools}


def openai_message(message: PromptMessage, with_thinking: bool = True) -> dict[str, Any]:
    sent: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.calls:
        sent["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.tool, "arguments": call.arguments if call.as_object() else "{}"},
            }
            for call in message.calls
        ]
    if message.call_id:
        sent["tool_call_id"] = message.call_id
    if message.thinking and with_thinking:
        sent["reasoning_content"] = "".join(block.text for block in message.thinking)
    return sent


def _anthropic_messages(messages: Sequence[PromptMessage]) -> list[dict[str, Any]]:
    """Roles alternate, starting with the user, so the results of one step share a message."""
    sent: list[dict[str, Any]] = []
    for message in (message for message in messages if message.role != "system"):
        role, blocks = "assistant" if message.role == "assistant" else "user", _blocks(message)
        if sent and sent[-1]["role"] == role:
            sent[-1]["content"] += blocks
        elif blocks:
            sent.append({"role": role, "content": blocks})
    if sent and sent[0]["role"] == "assistant":
        sent.insert(0, {"role": "user", "content": [{"type": "text", "text": "(Earlier messages are left out.)"}]})
    return sent


def _blocks(message: PromptMessage) -> list[dict[str, Any]]:
    if message.call_id is not None:
        is_error = message.content.startswith(("Error:", "Denied:"))
        call_id = _safe_id(message.call_id)
        return [{"type": "tool_result", "tool_use_id": call_id, "content": message.content, "is_error": is_error}]
    thoughts = [
        {"type": "redacted_thinking", "data": block.signature}
        if block.is_redacted
        else {"type": "thinking", "thinking": block.text, "signature": block.signature}
        for block in message.thinking
        if block.signature
    ]
    calls = [
        {"type": "tool_use", "id": _safe_id(call.id), "name": call.tool, "input": call.as_object()}
        for call in message.calls
    ]
    return [*thoughts, *[{"type": "text", "text": message.content}] * bool(message.content.strip()), *calls]


def _safe_id(call_id: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)
