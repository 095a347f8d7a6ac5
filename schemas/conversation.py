"""What passes between a person's client and the agent."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from mnemobus.schemas.base import Event, Failure, Signal

MAX_MESSAGE_BYTES = 262_144

Role = Literal["user", "agent", "system"]
MessageType = Literal["question", "command", "request", "feedback"]
ReplyStatus = Literal["answered", "noted", "abstained", "cancelled", "failed"]
ReplyFormat = Literal["text", "markdown"]


class HistoryRecord(Struct, frozen=True, kw_only=True):
    """One line of a conversation. Its id is that of the event that carried it."""

    id: str
    role: Role
    content: str
    timestamp: datetime
    metadata: dict[str, Any] = {}
    sources: tuple[str, ...] = ()
    """Ids of the records that its text copies or derives from."""


class MessageContext(Struct, frozen=True, kw_only=True):
    """What a client knows beyond the history."""

    previous_messages: tuple[str, ...] = ()
    current_task: str | None = None
    user_intent: str | None = None


class UserMessage(Event, frozen=True, kw_only=True):
    """Opens a turn. The event's id is the turn's, and the message's as a record."""

    order_by = "session"
    turn_role = "opens"

    content: str
    message_type: MessageType = "request"
    context: MessageContext | None = None
    conversation_history: tuple[HistoryRecord, ...] = ()
    """The session's latest records, oldest first, without this message."""
    working_directory: str | None = None
    time_zone: str | None = None
    """An IANA name such as Asia/Shanghai, or an offset such as +08:00."""


class Citation(Struct, frozen=True, kw_only=True):
    id: str
    source: str
    """Who said it, when and where, for a person to read."""
    text: str
    number: int = 0
    """How a reply's text refers to it, as in [1]."""


class AgentReply(Event, frozen=True, kw_only=True):
    """Closes a turn. Every turn has exactly one."""

    order_by = "session"
    turn_role = "closes"

    content: str
    agent: str
    status: ReplyStatus = "answered"
    format: ReplyFormat = "text"
    """Only what a language model wrote is Markdown."""
    citations: tuple[Citation, ...] = ()
    error: Failure | None = None
    notice: str | None = None
    """Why the reply may be weaker than usual."""
    sources: tuple[str, ...] = ()
    """Ids of the records that its text copies or derives from."""


class ReplyChunk(Signal, frozen=True, kw_only=True):
    """The next piece of a reply that a model is writing. The `agent_reply` has the whole text."""

    text: str
    turn: str
    restart: bool = False
    """What came before is not part of this reply."""


class CancelTurn(Event, frozen=True, kw_only=True):
    """Stops the envelope's turn, or keeps it from starting."""
