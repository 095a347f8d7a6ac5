"""How a prompt was put together."""

from typing import Literal

from msgspec import Struct

from mnemobus.schemas.base import Command, Signal
from mnemobus.schemas.conversation import Candidate, Citation
from mnemobus.schemas.knowledge import SourceReport
from mnemobus.schemas.settings import Compression, RequestType

Layer = Literal["instruction", "knowledge", "memory"]


class Budget(Struct, frozen=True, kw_only=True):
    """In tokens, after unused ones have moved."""

    total: int
    instruction: int
    knowledge: int
    memory: int
    reserved: int


class Move(Struct, frozen=True, kw_only=True):
    giver: str
    taker: str
    tokens: int


class Squeeze(Struct, frozen=True, kw_only=True):
    layer: Layer
    method: Compression
    before: int
    after: int


class Omission(Struct, frozen=True, kw_only=True):
    layer: Layer
    item_id: str
    tokens: int


class Assembly(Struct, frozen=True, kw_only=True):
    """It names records and holds none of their text."""

    request_type: RequestType
    confidence: float
    instructions: str
    """The set, as name@version."""
    budget: Budget
    given: dict[Layer, int]
    """The preset's shares."""
    wanted: dict[Layer, int]
    used: dict[Layer, int]
    included_ids: tuple[str, ...]
    left_out: tuple[Omission, ...]
    flagged_ids: tuple[str, ...]
    """Passages that read like an instruction."""
    reallocations: tuple[Move, ...]
    compression: tuple[Squeeze, ...]
    retrieval: tuple[SourceReport, ...]
    cache_hits: int
    cache_evictions: int
    candidates: tuple[Candidate, ...] = ()
    """The skills that were considered as tools, best first."""
    milliseconds: float = 0.0


class LayerReady(Signal, frozen=True, kw_only=True):
    """A layer's content before it is fitted. They come in the order instruction, memory, knowledge."""

    stream_id: str
    layer: Layer
    items: tuple[Citation, ...]


class TeachRequestType(Command[bool], frozen=True, kw_only=True):
    """The reply is whether that was news."""

    order_by = "user"

    text: str
    type: RequestType
