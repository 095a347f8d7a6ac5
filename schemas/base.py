"""The four bases of everything on the bus, and the envelope that travels with it."""

import re
from datetime import datetime
from functools import cache
from typing import Any, ClassVar, Generic, Literal, TypeVar, get_args, get_origin

from msgspec import Raw, Struct

R = TypeVar("R")

Kind = Literal["event", "command", "signal", "query", "reply"]
DEFAULT_USER = "default"
REPLY_TOPIC = "reply"


class Message(Struct, frozen=True, kw_only=True):
    """What the four bases share. Subclass one of them, not this."""

    order_by: ClassVar[str | None] = None
    """A field of the body, or else "session", "turn" or "user". An actor handles durable events
    with the same value one at a time, in the order they were journaled."""

    topic_name: ClassVar[str | None] = None
    """The topic, where it is not to be the class name in snake case. It is not inherited."""

    turn_role: ClassVar[Literal["opens", "closes"] | None] = None
    """Only the first event that closes a turn is journaled."""


class Event(Message, frozen=True, kw_only=True):
    """Tells, durably: every named subscriber gets it at least once."""


class Command(Message, Generic[R], frozen=True, kw_only=True):
    """Asks, durably. The reply, of type R, is journaled too."""


class Signal(Message, frozen=True, kw_only=True):
    """Tells whoever is listening now. Not journaled."""


class Query(Message, Generic[R], frozen=True, kw_only=True):
    """Asks one actor for a reply of type R before a deadline. Not journaled."""


class Envelope(Struct, frozen=True, kw_only=True, gc=False):
    """Who sent an event, for whom, and why. The runtime fills it in."""

    id: str
    kind: Kind = "event"
    time: datetime | None = None
    """The broker sets it if the sender did not."""
    source: str = ""
    user: str = DEFAULT_USER
    project: str | None = None
    session: str | None = None
    turn: str | None = None
    cause: str | None = None
    """The id of the durable event that was being handled."""
    depth: int = 0
    key: str | None = None
    """Events with the same key are handled in order."""
    answers: str | None = None
    """The id of the command, query or turn that this event finishes."""
    forgotten: bool = False
    """The body's text has been erased."""


class RawEvent(Struct, frozen=True, kw_only=True):
    """An event of any type, as a subscriber by topic pattern gets it."""

    topic: str
    envelope: Envelope
    body: dict[str, Any]


class Failure(Struct, frozen=True, kw_only=True):
    """An error as it crosses the bus."""

    code: str
    message: str


class Outcome(Struct, frozen=True, kw_only=True):
    """The body of a reply: a value, unless there is an error."""

    value: Raw = Raw(b"null")
    error: Failure | None = None


def snake_case(name: str) -> str:
    """Return `HTTPRequestSent` as `http_request_sent`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


@cache
def topic_of(message_type: type[Message]) -> str:
    """Return the topic on which events of this type travel."""
    chosen = vars(message_type).get("topic_name")
    return chosen if isinstance(chosen, str) else snake_case(message_type.__name__)


@cache
def kind_of(message_type: type[Message]) -> Kind:
    """Return which of the four bases the type has."""
    bases: dict[type, Kind] = {Event: "event", Command: "command", Signal: "signal", Query: "query"}
    for base, kind in bases.items():
        if issubclass(message_type, base):
            return kind
    raise TypeError(f"{message_type.__name__} must subclass Event, Command, Signal or Query.")


@cache
def reply_type_of(request_type: type[Message]) -> Any:
    """Return the R of a `Command[R]` or `Query[R]`."""
    for ancestor in request_type.__mro__:
        for base in vars(ancestor).get("__orig_bases__", ()):
            if get_origin(base) in (Command, Query):
                return get_args(base)[0]
    return Any


def message_types() -> dict[str, type[Message]]:
    """Return every event type defined in this process, by topic. The first definition wins."""
    found: dict[str, type[Message]] = {}
    waiting: list[type[Message]] = [Event, Command, Signal, Query]
    for parent in waiting:
        for child in parent.__subclasses__():
            found.setdefault(topic_of(child), child)
            waiting.append(child)
    return found
