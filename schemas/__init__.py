"""The bases for your own events, and the built-in events that a plugin is likely to want."""

# Not public, but its topics must be known wherever a pattern or a name is checked.
from mnemobus.schemas import thinking  # noqa: F401
from mnemobus.schemas.agents import (
    AgentContext,
    CompressContext,
    ContextFile,
    CreateContext,
    DeleteContext,
    ListContexts,
    ShowContext,
    ToolResult,
    UpdateContext,
)
from mnemobus.schemas.approvals import AnswerApproval, Approval, ApprovalRequested, ListApprovals
from mnemobus.schemas.base import Command, Envelope, Event, Failure, Query, RawEvent, Signal
from mnemobus.schemas.conversation import (
    AgentReply,
    CancelTurn,
    Citation,
    HistoryRecord,
    MessageContext,
    ReplyChunk,
    SkillRun,
    UserMessage,
)
from mnemobus.schemas.data import ExportData, Forget, ImportData, Selection, Snapshot
from mnemobus.schemas.embedding import Embeddings, EmbedPassages, EmbedQueries
from mnemobus.schemas.graph import Decision, ExplainTurn, Explanation, Node
from mnemobus.schemas.inheritance import Inheritance, Isolation
from mnemobus.schemas.knowledge import AddKnowledge, Findings, Passage, SearchKnowledge
from mnemobus.schemas.memory import (
    AddMemory,
    ForgetPlan,
    Hit,
    ImportCounts,
    ImportMessages,
    PastMessage,
    PlanForget,
    Recall,
    Recollection,
    Record,
    RecordFilter,
    SearchMemory,
    SearchResult,
)
from mnemobus.schemas.operations import DeadLetter
from mnemobus.schemas.plans import Plan, PlanSkills, TeachSkill
from mnemobus.schemas.sessions import Conversation, SearchConversations, SessionEnded
from mnemobus.schemas.settings import Settings
from mnemobus.schemas.skills import Grant, ListSkills, RunSkill, SkillProgress
from mnemobus.schemas.tasks import AddTask, FinishTask, SearchTasks, Task

__all__ = [
    "AddKnowledge",
    "AddMemory",
    "AddTask",
    "AgentContext",
    "AgentReply",
    "AnswerApproval",
    "Approval",
    "ApprovalRequested",
    "CancelTurn",
    "Citation",
    "Command",
    "CompressContext",
    "ContextFile",
    "Conversation",
    "CreateContext",
    "DeadLetter",
    "Decision",
    "DeleteContext",
    "EmbedPassages",
    "EmbedQueries",
    "Embeddings",
    "Envelope",
    "Event",
    "ExplainTurn",
    "Explanation",
    "ExportData",
    "Failure",
    "Findings",
    "FinishTask",
    "Forget",
    "ForgetPlan",
    "Grant",
    "HistoryRecord",
    "Hit",
    "ImportCounts",
    "ImportData",
    "ImportMessages",
    "Inheritance",
    "Isolation",
    "ListApprovals",
    "ListContexts",
    "ListSkills",
    "MessageContext",
    "Node",
    "Passage",
    "PastMessage",
    "Plan",
    "PlanForget",
    "PlanSkills",
    "Query",
    "RawEvent",
    "Recall",
    "Recollection",
    "Record",
    "RecordFilter",
    "ReplyChunk",
    "RunSkill",
    "SearchConversations",
    "SearchKnowledge",
    "SearchMemory",
    "SearchResult",
    "SearchTasks",
    "Selection",
    "SessionEnded",
    "Settings",
    "ShowContext",
    "Signal",
    "SkillProgress",
    "SkillRun",
    "Snapshot",
    "Task",
    "TeachSkill",
    "ToolResult",
    "UpdateContext",
    "UserMessage",
]
