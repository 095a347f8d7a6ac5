"""Long-term memory."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from mnemobus.schemas.base import Command, Query
from mnemobus.schemas.conversation import Citation, Role

RecordKind = Literal["message", "fact", "preference", "pattern", "summary", "task"]
Origin = Literal["chat", "add", "import", "derived"]


class Record(Struct, frozen=True, kw_only=True):
    id: str
    kind: RecordKind
    text: str
    time: datetime
    """In the zone where it was said, so that its "yesterday" can be resolved."""
    origin: Origin
    role: Role | None = None
    speaker: str | None = None
    session: str | None = None
    project: str | None = None
    key: str | None = None
    category: str | None = None
    sources: tuple[str, ...] = ()
    """Ids of the records that its text copies or derives from."""
    replaced_by: str | None = None
    """The later record that corrects this one."""


class RecordFilter(Struct, frozen=True, kw_only=True):
    """A record passes if it meets every field that is set."""

    kinds: tuple[RecordKind, ...] = ()
    role: Role | None = None
    speaker: str | None = None
    session: str | None = None
    project: str | None = None
    key: str | None = None
    category: str | None = None
    origin: Origin | None = None
    since: datetime | None = None
    until: datetime | None = None
    """Exclusive."""


class Hit(Record, frozen=True, kw_only=True):
    score: float
    """Comparable only within one search."""
    cosine: float | None
    """None if the record or the query has no vector yet."""
    coverage: float
    """The share of the query's keywords that it has, from 0 to 1, the rarer counting for more."""


class SearchResult(Struct, frozen=True, kw_only=True):
    hits: tuple[Hit, ...]
    """Best first."""
    notice: str | None = None
    """Why the search was weaker than usual."""


class SearchMemory(Query[SearchResult], frozen=True, kw_only=True):
    """Ranks the user's records. It sees earlier turns' writes, and never its own turn's."""

    text: str
    k: Annotated[int, Meta(ge=1, le=1000)] = 10
    where: RecordFilter = RecordFilter()
    time_zone: str | None = None


class Recollection(Struct, frozen=True, kw_only=True):
    citations: tuple[Citation, ...]
    """Best first. Empty if nothing held bears on the question."""
    notice: str | None = None


class Recall(Query[Recollection], frozen=True, kw_only=True):
    """Searches, keeps the hits that bear on a question, and records why in the decision graph."""

    text: str
    limit: Annotated[int, Meta(ge=1, le=100)] = 3
    strict: bool = True
    """Keep only what answers the question by itself. A language model can use looser matches."""
    without: tuple[str, ...] = ()
    """Ids of records that the asker has already."""
    time_zone: str | None = None
    sources: tuple[str, ...] = ()


class AddMemory(Command[str], frozen=True, kw_only=True):
    """Keeps a fact. The reply is its id, which is an earlier one's if the text is held already."""

    order_by = "user"

    text: str
    kind: Literal["fact", "preference", "pattern"] | None = None
    """None lets the wording decide between fact and preference."""
    key: str | None = None
    """A later record with the same key replaces this one."""
    category: str | None = None
    time_zone: str | None = None


class PastMessage(Struct, frozen=True, kw_only=True):
    id: str
    text: str
    role: Role = "user"
    speaker: str | None = None
    session: str | None = None
    project: str | None = None
    time: datetime | None = None


class ImportCounts(Struct, frozen=True, kw_only=True):
    added: int
    skipped: int
    conflicts: tuple[str, ...] = ()
    """Ids among the skipped that are held with another text."""


class ImportMessages(Command[ImportCounts], frozen=True, kw_only=True):
    """Adds past messages, in the order in which they were said. Known ids are skipped."""

    past_messages: tuple[PastMessage, ...]
