"""The decision graph."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from mnemobus.schemas.base import Event, Query
from mnemobus.schemas.data import Selection

NodeType = Literal["reasoning", "tool_call", "planning", "memory_access", "file_op"]


class Decision(Event, frozen=True, kw_only=True):
    """A choice made inside a handler, which would otherwise leave no trace."""

    action: str
    reason: str = ""
    type: NodeType = "reasoning"
    input: Any = None
    output: Any = None
    error: str | None = None
    sources: tuple[str, ...] = ()
    """Ids of the records that the text here derives from."""


class Node(Struct, frozen=True, kw_only=True):
    """One durable event. A command's reply is its output."""

    id: str
    parent: str | None
    type: NodeType
    action: str
    actor: str
    """Who published the event."""
    time: datetime
    session: str | None = None
    turn: str | None = None
    input: Any = None
    output: Any = None
    error: str | None = None
    reason: str = ""
    latency_ms: float | None = None
    """From a command to its reply."""
    forgotten: bool = False


class Explanation(Struct, frozen=True, kw_only=True):
    turn: str
    nodes: tuple[Node, ...]
    """Depth first: each node follows its parent."""


class ExplainTurn(Query[Explanation], frozen=True, kw_only=True):
    """Asks for the tree of a turn, or of any other durable event."""

    turn: str | None = None
    """None means the latest turn: of the envelope's session if it names one, else of its user."""


class FindTraces(Query[tuple[str, ...]], frozen=True, kw_only=True):
    """Asks for the ids of selected events that forgetting the selection's `ids` would leave."""

    selection: Selection
