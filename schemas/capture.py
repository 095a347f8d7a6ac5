"""What a coding agent's hooks capture, and what they supply it with."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from mnemobus.schemas.base import Event, Query

HOOK = "hook"
"""The source of a hook's events. Its `agent_reply` has the client as its agent, and its record's id as its source."""
BRIEFING_CHARACTERS = 2000
SUPPLY_CHARACTERS = 4000


class PromptCaptured(Event, frozen=True, kw_only=True):
    """Opens a turn that a coding agent carries out. Its id is also that of the prompt's record."""

    order_by = "session"
    turn_role = "opens"

    content: str
    """Empty if the agent spoke unprompted."""
    agent: str


class Offer(Struct, frozen=True, kw_only=True):
    """A record, or a part of one, that could be supplied."""

    id: str
    text: str
    time: datetime
    heading: str
    """Offers that are shown together share it."""
    speaker: str = ""
    score: float = 0.0
    """The highest get the room."""
    reason: str = ""
    is_whole: bool = True


class Offers(Struct, frozen=True, kw_only=True):
    offered: tuple[Offer, ...] = ()
    """In the order in which to show them."""
    passed_over: tuple[Offer, ...] = ()
    notice: str | None = None


class RecallBriefing(Query[Offers], frozen=True, kw_only=True):
    """Asks for the project's rules, the user's preferences, open to-dos, and the ends of the last sessions."""


class RecallBearing(Query[Offers], frozen=True, kw_only=True):
    """Asks for the decisions and facts that bear on a prompt, and that this project may see."""

    text: str
    without: tuple[str, ...] = ()
    compacted: datetime | None = None
    """The session's own messages count only if they are from before this."""


class Supply(Struct, frozen=True, kw_only=True):
    text: str = ""
    """Fenced as data. Empty if there is nothing to say."""
    kept: tuple[Offer, ...] = ()
    passed_over: tuple[Offer, ...] = ()
    covered: tuple[str, ...] = ()
    """Ids of the records that this session need not be offered again."""
    notice: str | None = None


class BuildSupply(Query[Supply], frozen=True, kw_only=True):
    """Asks what to tell a coding agent: the briefing, what bears on a prompt, or both."""

    briefing: bool = False
    prompt: str = ""
    without: tuple[str, ...] = ()
    """Ids of records that the session has had."""
    compacted: datetime | None = None
    max_characters: Annotated[int, Meta(ge=500)] = SUPPLY_CHARACTERS
