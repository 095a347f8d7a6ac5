"""Chat completions requests and replies, for a provider that does not speak that format."""

import time
from collections.abc import Iterator
from typing import Any

import msgspec

from mnemobus.actors.lib.text.loose_json import dig, items_at, text_of
from mnemobus.bus import InputError
from mnemobus.bus.ids import new_id
from mnemobus.schemas.model import Complete, Completion

_DEFAULTS = {"n": 1, "tool_choice": "auto", "response_format": {"type": "text"}, "stop": [], "logprobs": False}
"""Any other value of these would change the reply, so it is refused and not dropped."""


def translate_request(request: dict[str, Any]) -> Complete:
    """Raises InputError for what has no translation."""
    for name, default in _DEFAULTS.items():
        if request.get(name) not in (None, default):
            raise InputError(
                f"`{name}` reaches only an OpenAI-compatible model.provider. Leave it out, or configure one."
            )
    tools = [
        {
            "name": dig(function, "name"),
            "description": dig(function, "description") or "",
            "parameters": dig(function, "parameters") or {"type": "object"},
        }
        for function in (dig(tool, "function") for tool in items_at(request, "tools"))
    ]
    fields = {
        "messages": list(map(_message, request["messages"])),
        "tools": tools,
        "temperature": request.get("temperature"),
        "max_tokens": request.get("max_completion_tokens") or request.get("max_tokens"),
    }
    try:
        return msgspec.convert(fields, Complete)
    except msgspec.ValidationError as error:
        raise InputError(f"The request cannot be translated for this provider: {error}. Correct it.") from error


def _message(message: dict[str, Any]) -> dict[str, Any]:
    if any(dig(part, "type") != "text" for part in items_at(message, "content")):
        raise InputError("Images, audio and files reach only an OpenAI-compatible model.provider. Send text.")
    return {
        "role": "system" if message["role"] == "developer" else message["role"],
        "content": text_of(message.get("content")),
        "call_id": message.get("tool_call_id"),
        "calls": [
            {
                "id": dig(call, "id"),
                "tool": dig(call, "function", "name"),
                "arguments": dig(call, "function", "arguments"),
            }
            for call in items_at(message, "tool_calls")
        ],
    }


class ReplyBuilder:
    def __init__(self, model: str) -> None:
        self.has_streamed = False
        self._head = {"id": f"chatcmpl-{new_id()}", "created": int(time.time()), "model": model}

    def whole(self, completion: Completion) -> dict[str, Any]:
        message = {"role": "assistant", "content": completion.content or None, **_calls(completion)}
        choice = {"index": 0, "message": message, "finish_reason": _reason(completion)}
        return {**self._head, "object": "chat.completion", "choices": [choice], "usage": _usage(completion)}

    def piece(self, text: str) -> dict[str, Any]:
        return self._chunk({"content": text})

    def ending(self, completion: Completion, with_usage: bool) -> Iterator[dict[str, Any]]:
        yield self._chunk(_calls(completion), _reason(completion))
        if with_usage:
            yield {**self._chunk({}), "choices": [], "usage": _usage(completion)}

    def _chunk(self, delta: dict[str, Any], reason: str | None = None) -> dict[str, Any]:
        delta, self.has_streamed = delta if self.has_streamed else {"role": "assistant", **delta}, True
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return {**self._head, "object": "chat.completion.chunk", "choices": [choice]}


def _calls(completion: Completion) -> dict[str, Any]:
    calls = []
    for number, call in enumerate(completion.calls):
        function = {"name": call.tool, "arguments": call.arguments}
        calls.append({"index": number, "id": call.id, "type": "function", "function": function})
    return {"tool_calls": calls} if calls else {}


def _reason(completion: Completion) -> str:
    if completion.cut_short or completion.refused:
        return "length" if completion.cut_short else "content_filter"
    return "tool_calls" if completion.calls else "stop"


def _usage(completion: Completion) -> dict[str, Any]:
    given, written = completion.input_tokens or 0, completion.output_tokens or 0
    cached = {"prompt_tokens_details": {"cached_tokens": completion.cached_tokens or 0}}
    return {"prompt_tokens": given, "completion_tokens": written, "total_tokens": given + written, **cached}
