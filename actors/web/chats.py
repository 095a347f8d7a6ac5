"""Reads an application's chat request, and the reply that it gets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from mnemobus.actors.client.supplement import record_id
from mnemobus.actors.text.shapes import dig, items_at, parsed, text_of
from mnemobus.actors.text.tokens import estimate_tokens
from mnemobus.bus import InputError
from mnemobus.schemas.conversation import MAX_MESSAGE_BYTES, Role, Usage
from mnemobus.schemas.graph import Decision
from mnemobus.schemas.memory import PastMessage

_ROLES: dict[str, Role] = {"user": "user", "assistant": "agent"}


class Chat:
    def __init__(self, request: Any, session: str | None) -> None:
        messages = dig(request, "messages")
        if not (
            isinstance(messages, list) and messages and all(isinstance(dig(each, "role"), str) for each in messages)
        ):
            raise InputError('The request needs "messages": a list of objects, each with a "role".')
        self.request: dict[str, Any] = request
        self.messages: list[dict[str, Any]] = messages
        self.ids = [record_id(each["role"], text_of(each.get("content"))) for each in messages]
        asked = [number for number, each in enumerate(messages) if each["role"] == "user"]
        self._last = asked[-1] if asked else len(messages) - 1
        self.question = text_of(messages[self._last].get("content"))
        self.question_id = self.ids[self._last]
        self.session = session or f"gateway-{self.ids[asked[0] if asked else 0][:12]}"

    def tokens(self) -> int:
        texts = [text_of(each.get("content")) for each in self.messages]
        structures = [self.request.get("tools"), *(each.get("tool_calls") for each in self.messages)]
        return sum(
            map(estimate_tokens, [*texts, msgspec.json.encode(list(filter(None, structures))).decode()])
        ) + 4 * len(texts)

    def place_for_context(self) -> int:
        """After the application's own instructions, which a provider may have cached."""
        return next(
            (n for n, each in enumerate(self.messages) if each["role"] not in ("system", "developer")),
            len(self.messages),
        )

    def said(self) -> list[PastMessage]:
        texts = [text_of(each.get("content")) for each in self.messages]
        return [
            PastMessage(id=own, text=text, role=_ROLES[each["role"]], session=self.session)
            for each, own, text in zip(self.messages, self.ids, texts, strict=True)
            if each["role"] in _ROLES and text.strip() and len(text.encode()) <= MAX_MESSAGE_BYTES
        ]

    def calls(self) -> Iterator[Decision]:
        """Yield the calls that the application has made since the user last spoke."""
        asked: dict[str, Any] = {}
        for message in self.messages[self._last :]:
            asked |= {str(dig(each, "id")): dig(each, "function") for each in items_at(message, "tool_calls")}
            if function := asked.get(str(message.get("tool_call_id"))):
                result, arguments = text_of(message.get("content")), dig(function, "arguments")
                yield Decision(
                    action=str(dig(function, "name")),
                    type="tool_call",
                    input=parsed(arguments),
                    output=None if result.startswith("Error") else result,
                    error=result if result.startswith("Error") else None,
                )


@dataclass
class Reply:
    """Follows the first choice of a completion, whole or in chunks."""

    text: str = ""
    has_calls: bool = False
    is_finished: bool = False
    usage: Usage = Usage()  # noqa: RUF009

    def take(self, chunk: dict[str, Any]) -> None:
        if isinstance(usage := chunk.get("usage"), dict):
            self.usage = Usage(
                input_tokens=usage.get("prompt_tokens") or 0,
                output_tokens=usage.get("completion_tokens") or 0,
                cached_tokens=dig(usage, "prompt_tokens_details", "cached_tokens") or 0,
            )
        for choice in (each for each in items_at(chunk, "choices") if not dig(each, "index")):
            part = dig(choice, "delta") or dig(choice, "message")
            self.text += text_of(dig(part, "content"))
            self.has_calls |= bool(dig(part, "tool_calls"))
            self.is_finished |= bool(dig(choice, "finish_reason") or dig(choice, "message"))
