"""A retriever and a memory for LlamaIndex."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from mnemobus.actors.adapters.common import RetrievedText, Source, await_, retrieve, wait
from mnemobus.actors.client import Client
from mnemobus.actors.client.retrieved_context import retrieve_context
from mnemobus.actors.interactive.layer import new_session
from mnemobus.bus import NotFoundError
from mnemobus.bus.errors import missing_extra
from mnemobus.bus.ids import derived_id
from mnemobus.schemas.memory import ImportMessages, PastMessage
from mnemobus.schemas.sessions import ShowConversation

try:
    from llama_index.core.base.base_retriever import BaseRetriever
    from llama_index.core.llms import ChatMessage, MessageRole
    from llama_index.core.memory.types import BaseMemory
    from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
    from pydantic import ConfigDict, Field, PrivateAttr
except ImportError as error:
    raise ImportError(missing_extra("llamaindex", error)) from error

__all__ = ["MnemobusMemory", "MnemobusRetriever"]


class MnemobusRetriever(BaseRetriever):
    """Searches memory, knowledge or both."""

    def __init__(self, client: Client, similarity_top_k: int = 4, source: Source = "both") -> None:
        super().__init__()
        self._client = client
        self._k = similarity_top_k
        self._source = source

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return _nodes(wait(self._client, lambda inner: retrieve(inner, query_bundle.query_str, self._k, self._source)))

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        query = query_bundle.query_str
        return _nodes(await await_(self._client, lambda inner: retrieve(inner, query, self._k, self._source)))


def _nodes(found: Iterable[RetrievedText]) -> list[NodeWithScore]:
    return [
        NodeWithScore(node=TextNode(id_=hit.id, text=hit.text, metadata=hit.metadata), score=hit.score) for hit in found
    ]


class MnemobusMemory(BaseMemory):
    """A chat history that is kept for good. `get` gives its last messages, after what bears on them from elsewhere."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    client: Client = Field(exclude=True)
    session: str = Field(default_factory=new_session)
    """The history of an earlier session is loaded."""
    window: int = 20
    max_tokens: int = 2000
    """For what is added."""
    _messages: list[ChatMessage] = PrivateAttr(default_factory=list)

    def model_post_init(self, context: Any, /) -> None:
        with suppress(NotFoundError):
            held = wait(self.client, lambda inner: inner.bus.ask(ShowConversation(session=self.session, limit=1000)))
            self._messages = [
                ChatMessage(record.text, role="user" if record.role == "user" else "assistant")
                for record in held.records
            ]

    @classmethod
    def from_defaults(cls, **options: Any) -> "MnemobusMemory":
        return cls(**{**options, "client": options.get("client") or Client()})

    def get(self, input: str | None = None, **_: Any) -> list[ChatMessage]:
        asked = [place for place, message in enumerate(self._messages) if message.role == MessageRole.USER]
        # From a user's message, so that no tool's result is parted from its call.
        earliest = len(self._messages) - self.window
        start = next((place for place in asked if place >= earliest), asked[-1] if asked else 0)
        rules = [message for message in self._messages if message.role == MessageRole.SYSTEM]
        recent = [message for message in self._messages[start:] if message.role != MessageRole.SYSTEM]
        question = input or (self._messages[asked[-1]].content if asked else "") or ""
        shown = self._ids()[start:]
        added = wait(self.client, lambda inner: retrieve_context(inner.bus, question, shown, self.max_tokens))
        return [*rules, *([ChatMessage(added.content, role="system")] if added else []), *recent]

    def get_all(self) -> list[ChatMessage]:
        return list(self._messages)

    def put(self, message: ChatMessage) -> None:
        self._messages.append(message)
        self._store_from(len(self._messages) - 1)

    def set(self, messages: list[ChatMessage]) -> None:
        self._messages = list(messages)
        self._store_from(0)

    def reset(self) -> None:
        """Start a new session. The old one stays in long-term memory."""
        self._messages, self.session = [], new_session()

    def _ids(self) -> list[str]:
        """They are the same when a history is set again. A count tells one "yes" from the next."""
        seen: Counter[tuple[str, str]] = Counter()
        ids = []
        for message in self._messages:
            seen[said := (message.role.value, message.content or "")] += 1
            ids.append(derived_id(self.session, *said, str(seen[said])))
        return ids

    def _store_from(self, start: int) -> None:
        spoken = tuple(
            PastMessage(
                id=message_id,
                text=message.content or "",
                role="user" if message.role == MessageRole.USER else "agent",
                session=self.session,
            )
            for message_id, message in zip(self._ids()[start:], self._messages[start:], strict=True)
            if _is_speech(message)
        )
        if spoken:
            wait(self.client, lambda inner: inner.bus.ask(ImportMessages(past_messages=spoken)))


def _is_speech(message: ChatMessage) -> bool:
    return message.role in (MessageRole.USER, MessageRole.ASSISTANT) and bool((message.content or "").strip())
