"""Steps that wait for a person."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from mnemobus.schemas.base import Command, Event, Query

ApprovalState = Literal["waiting", "approved", "denied", "withdrawn"]


class Approval(Struct, frozen=True, kw_only=True):
    id: str
    turn: str
    session: str | None
    skill: str
    arguments: dict[str, Any]
    """Exactly what will run."""
    reason: str
    time: datetime
    state: ApprovalState = "waiting"
    sources: tuple[str, ...] = ()


class ApprovalRequested(Event, frozen=True, kw_only=True):
    """The envelope's turn is parked until this is answered."""

    approval: Approval


class ListApprovals(Query[tuple[Approval, ...]], frozen=True, kw_only=True):
    """Asks for the user's waiting steps, oldest first."""

    turn: str | None = None


class AnswerApproval(Command[Approval], frozen=True, kw_only=True):
    """Resumes the turn. The first answer stands."""

    approval_id: str
    approve: bool


class ApprovalAnswered(Event, frozen=True, kw_only=True):
    """It takes its turn among the session's messages, and there the parked one is handled again."""

    order_by = "session"

    approval_id: str
    skill: str
    state: ApprovalState
    by: str
    """The user, and through which client."""
