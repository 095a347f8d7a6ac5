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
from mnemobus.schemas.sessions import Conversation, SearchConversations, SessionEnded
from mnemobus.schemas.settings import Settings
from mnemobus.schemas.tasks import AddTask, FinishTask, SearchTasks, Task
from mnemobus.schemas.thinking import Think, Thought

__all__ = [
    "AddMemory",
    "AddTask",
    "AgentReply",
    "CancelTurn",
    "Citation",
    "Command",
    "Complete",
    "Completion",
    "Conversation",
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
    "FinishTask",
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
    "SearchConversations",
    "SearchMemory",
    "SearchResult",
    "SearchTasks",
    "SessionEnded",
    "Settings",
    "Signal",
    "Snapshot",
    "Task",
    "Think",
    "Thought",
    "UserMessage",
]
