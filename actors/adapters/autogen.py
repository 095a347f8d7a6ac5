"""A memory for AutoGen."""

from typing import Any

import msgspec

from mnemobus.actors.adapters.common import all_records, await_, retrieve
from mnemobus.actors.client import AsyncClient, Client
from mnemobus.actors.client.retrieved_context import retrieve_context
from mnemobus.actors.interactive.layer import check_text
from mnemobus.bus import InputError
from mnemobus.bus.errors import missing_extra
from mnemobus.schemas.memory import AddMemory, RecordFilter

try:
    from autogen_core import CancellationToken
    from autogen_core.memory import Memory, MemoryContent, MemoryMimeType, MemoryQueryResult, UpdateContextResult
    from autogen_core.model_context import ChatCompletionContext
    from autogen_core.models import SystemMessage, UserMessage
except ImportError as error:
    raise ImportError(missing_extra("autogen", error)) from error

__all__ = ["MnemobusMemory"]


class MnemobusMemory(Memory):
    """It searches all of the user's memory and knowledge. `clear` forgets only what was added under its `name`."""

    def __init__(self, client: Client, name: str = "autogen", *, k: int = 4, max_tokens: int = 2000) -> None:
        self._client = client
        self._name = name
        self._k = k
        self._max_tokens = max_tokens

    async def add(self, content: MemoryContent, cancellation_token: CancellationToken | None = None) -> None:
        command = AddMemory(text=_text_of(content), category=self._name)
        await await_(self._client, lambda inner: inner.bus.ask(command))

    async def query(
        self, query: str | MemoryContent, cancellation_token: CancellationToken | None = None, **options: Any
    ) -> MemoryQueryResult:
        text = query if isinstance(query, str) else _text_of(query)
        found = await await_(self._client, lambda inner: retrieve(inner, text, options.get("k", self._k), "both"))
        results = [_content(hit.text, id=hit.id, score=hit.score, **hit.metadata) for hit in found]
        return MemoryQueryResult(results=results)

    async def update_context(self, model_context: ChatCompletionContext) -> UpdateContextResult:
        messages = await model_context.get_messages()
        last = next((message.content for message in reversed(messages) if isinstance(message, UserMessage)), "")
        question = last if isinstance(last, str) else " ".join(part for part in last if isinstance(part, str))
        added = await await_(self._client, lambda inner: retrieve_context(inner.bus, question, (), self._max_tokens))
        if added:
            await model_context.add_message(SystemMessage(content=added.content))
        results = [_content(added.content, ids=list(added.sources))] if added else []
        return UpdateContextResult(memories=MemoryQueryResult(results=results))

    async def clear(self) -> None:
        async def forget_own(inner: AsyncClient) -> None:
            if records := await all_records(inner, RecordFilter(category=self._name)):
                await inner.forget(*(record.id for record in records))

        await await_(self._client, forget_own)

    async def close(self) -> None:
        """The client is its maker's to close."""


def _content(text: str, **metadata: Any) -> MemoryContent:
    return MemoryContent(content=text, mime_type=MemoryMimeType.TEXT, metadata=metadata)


def _text_of(content: MemoryContent) -> str:
    if not isinstance(content.content, str | dict):
        raise InputError(f"Memory keeps text and JSON, and not {content.mime_type}. Describe it in words.")
    text = content.content if isinstance(content.content, str) else msgspec.json.encode(content.content).decode()
    check_text(text, "content")
    return text
