"""The bases for your own events, and the built-in events that a plugin is likely to want."""

from mnemobus.schemas.base import Command, Envelope, Event, Failure, Query, RawEvent, Signal
from mnemobus.schemas.conversation import (
    AgentReply,
    CancelTurn,
    Citation,
    HistoryRecord,
    MessageContext,
    ReplyChunk,
    UserMessage,
)
from mnemobus.schemas.data import ExportData, Forget, ImportData, Snapshot
from mnemobus.schemas.graph import Decision, ExplainTurn, Explanation, Node
from mnemobus.schemas.operations import DeadLetter
from mnemobus.schemas.settings import Settings

__all__ = [
    "AgentReply",
    "CancelTurn",
    "Citation",
    "Command",
    "DeadLetter",
    "Decision",
    "Envelope",
    "Event",
    "ExplainTurn",
    "Explanation",
    "ExportData",
    "Failure",
    "Forget",
    "HistoryRecord",
    "ImportData",
    "MessageContext",
    "Node",
    "Query",
    "RawEvent",
    "ReplyChunk",
    "Settings",
    "Signal",
    "Snapshot",
    "UserMessage",
]
