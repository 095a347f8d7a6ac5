"""Conversations as wholes: their summaries and topics."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from mnemobus.schemas.base import Event, Query
from mnemobus.schemas.memory import Record


class SummaryLine(Struct, frozen=True, kw_only=True):
    id: str
    """Of the message that it is taken from, word for word."""
    speaker: str
    text: str


class Conversation(Struct, frozen=True, kw_only=True):
    session: str
    project: str | None
    started: datetime
    ended: datetime
    """The time of its latest message."""
    messages: int
    summary: str
    topics: tuple[str, ...]
    score: float | None = None
    """In a search."""


class SessionEnded(Event, frozen=True, kw_only=True):
    """The envelope's session has been left, so its summary need not wait for it to go idle."""


class SummaryWritten(Event, frozen=True, kw_only=True):
    """The envelope's session has a new extractive summary, which a language model may improve."""

    id: str


class SummariseSession(Query[tuple[SummaryLine, ...]], frozen=True, kw_only=True):
    """Asks for the running summary of the envelope's session, brought up to its turn."""

    without: tuple[str, ...] = ()
    """Messages that the asker has whole."""
    max_tokens: Annotated[int, Meta(ge=0)]


class ListConversations(Query[tuple[Conversation, ...]], frozen=True, kw_only=True):
    """Latest first."""

    limit: Annotated[int, Meta(ge=1, le=1000)] = 20
    project: str | None = None


class SearchConversations(Query[tuple[Conversation, ...]], frozen=True, kw_only=True):
    """Best first. The envelope's project ranks higher, but hides nothing."""

    text: str
    k: Annotated[int, Meta(ge=1, le=100)] = 10
    time_zone: str | None = None


class Transcript(Struct, frozen=True, kw_only=True):
    conversation: Conversation
    records: tuple[Record, ...]
    """Its latest messages, oldest first."""


class ShowConversation(Query[Transcript], frozen=True, kw_only=True):
    session: str
    limit: Annotated[int, Meta(ge=0, le=1000)] = 50
