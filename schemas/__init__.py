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
from mnemobus.schemas.embedding import Embeddings, EmbedPassages, EmbedQueries
from mnemobus.schemas.graph import Decision, ExplainTurn, Explanation, Node
from mnemobus.schemas.memory import (
    AddMemory,
    Hit,
    ImportCounts,
    ImportMessages,
    PastMessage,
    Recall,
    Recollection,
    Record,
    RecordFilter,
    SearchMemory,
    SearchResult,
)
from mnemobus.schemas.model import Complete, Completion, PromptMessage
from mnemobus.schemas.operations import DeadLetter
from mnemobus.schemas.settings import Settings
from mnemobus.schemas.thinking import Think, Thought

__all__ = [
    "AddMemory",
    "AgentReply",
    "CancelTurn",
    "Citation",
    "Command",
    "Complete",
    "Completion",
    "DeadLetter",
    "Decision",
    "EmbedPassages",
    "EmbedQueries",
    "Embeddings",
    "Envelope",
    "Event",
    "ExplainTurn",
    "Explanation",
    "ExportData",
    "Failure",
    "Forget",
    "HistoryRecord",
    "Hit",
    "ImportCounts",
    "ImportData",
    "ImportMessages",
    "MessageContext",
    "Node",
    "PastMessage",
    "PromptMessage",
    "Query",
    "RawEvent",
    "Recall",
    "Recollection",
    "Record",
    "RecordFilter",
    "ReplyChunk",
    "SearchMemory",
    "SearchResult",
    "Settings",
    "Signal",
    "Snapshot",
    "Think",
    "Thought",
    "UserMessage",
]
