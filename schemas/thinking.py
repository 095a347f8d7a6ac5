"""The steps of a turn, and the prompt that each is decided from."""

from typing import Annotated

from msgspec import Meta, Struct

from mnemobus.schemas.base import Command, Failure, Query
from mnemobus.schemas.context import Assembly
from mnemobus.schemas.conversation import (
    Candidate,
    Citation,
    HistoryRecord,
    MessageContext,
    MessageType,
    ReplyFormat,
    ReplyStatus,
    SkillRun,
)
from mnemobus.schemas.model import PromptMessage, Thinking, Tool, ToolCall
from mnemobus.schemas.plans import Plan
from mnemobus.schemas.settings import RequestType


class Step(Struct, frozen=True, kw_only=True):
    """A finished step: what the model said and called, and what came back."""

    content: str
    calls: tuple[ToolCall, ...]
    results: tuple[SkillRun, ...]
    """One for each call."""
    thinking: tuple[Thinking, ...] = ()
    sources: tuple[str, ...] = ()


class Thought(Struct, frozen=True, kw_only=True):
    """The next action: tools to call, or with none, the reply to give."""

    reasoning: str
    content: str
    calls: tuple[ToolCall, ...] = ()
    status: ReplyStatus = "answered"
    format: ReplyFormat = "text"
    citations: tuple[Citation, ...] = ()
    notice: str | None = None
    error: Failure | None = None
    candidates: tuple[Candidate, ...] = ()
    plan: Plan | None = None
    """The router's plan, for the agent to bring back with each later step."""
    sources: tuple[str, ...] = ()


class Situation(Struct, frozen=True, kw_only=True):
    """A turn so far."""

    content: str
    message_type: MessageType = "request"
    context: MessageContext | None = None
    conversation_history: tuple[HistoryRecord, ...] = ()
    working_directory: str | None = None
    time_zone: str | None = None
    skills_only: bool = False
    plan: Plan | None = None
    steps: tuple[Step, ...] = ()
    instructions: str | None = None
    request_type: RequestType | None = None


class Think(Command[Thought], frozen=True, kw_only=True):
    """Asks the orchestrator for a turn's next step."""

    situation: Situation


class Prompt(Struct, frozen=True, kw_only=True):
    messages: tuple[PromptMessage, ...]
    """With secrets masked."""
    citable: tuple[Citation, ...]
    """What the prompt labels [1], [2] and so on."""
    tools: tuple[Tool, ...]
    temperature: float
    assembly: Assembly


class BuildContext(Query[Prompt], frozen=True, kw_only=True):
    """Asks for the prompt that fits the model."""

    situation: Situation
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    """For the prompt and the reply together. None is `model.context_tokens`."""
    stream_id: str | None = None
    """Publish `layer_ready` signals with this id."""
