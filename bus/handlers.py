"""`@on`, and the checks that make a bad handler fail before any event reaches it."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints, overload

from mnemobus.bus.causality import ENVELOPE_KEYS
from mnemobus.bus.errors import ConfigError, did_you_mean
from mnemobus.bus.protocol import TOPIC
from mnemobus.schemas.base import Message, RawEvent, kind_of, message_types, reply_type_of, topic_of

F = TypeVar("F", bound=Callable[..., Awaitable[Any]])

_MARK = "__mnemobus_handler__"


@dataclass(frozen=True)
class _Options:
    patterns: tuple[str, ...] = ()
    timeout: float | None = None
    signals: bool = True
    must_exist: bool = True


@dataclass(frozen=True)
class Handler:
    """A method, and the one type or the topic patterns that it takes."""

    label: str
    method: str
    message_type: type[Message] | None
    options: _Options


@overload
def on(method: F, /) -> F: ...
@overload
def on(
    *patterns: str, timeout: float | None = None, signals: bool = True, must_exist: bool = True
) -> Callable[[F], F]: ...
def on(*arguments: Any, timeout: float | None = None, signals: bool = True, must_exist: bool = True) -> Any:
    """Mark an actor's async method as a handler.

    Bare, it subscribes to the type (or union of types) that annotates the method's argument, and
    what it returns is the reply to a command or a query. With topic patterns, where `*` stands for
    any characters, it gets a `RawEvent` for each event that no typed handler of the actor takes.

    Args:
        timeout: Seconds for one attempt, instead of `bus.handler_timeout_seconds`; may be `math.inf`.
        signals: Whether a pattern matches signals as well as durable events.
        must_exist: Whether a pattern that matches no known topic is an error at start-up.
    """
    if len(arguments) == 1 and inspect.isfunction(arguments[0]):
        return on()(arguments[0])
    for pattern in arguments:
        if not isinstance(pattern, str) or not TOPIC.fullmatch(pattern.replace("*", "x")):
            raise ConfigError(
                f"@on({pattern!r}) is not a topic pattern. Write one such as 'order_*', or use a bare @on "
                "and annotate the argument with the event's class."
            )

    def mark(method: F) -> F:
        setattr(method, _MARK, _Options(arguments, timeout, signals, must_exist))
        return method

    return mark


def handlers_of(actor_type: type) -> list[Handler]:
    """Return a class's handlers, inherited ones too. Raises ConfigError for a bad one."""
    options: dict[str, _Options] = {}
    for ancestor in reversed(actor_type.__mro__):
        for name, member in vars(ancestor).items():
            if hasattr(member, _MARK):
                options[name] = getattr(member, _MARK)
    handlers = [
        handler
        for name, chosen in options.items()
        for handler in _inspect(f"{actor_type.__name__}.{name}", name, getattr(actor_type, name), chosen)
    ]
    taken: dict[str, str] = {}
    for handler in handlers:
        if handler.message_type is not None:
            topic = topic_of(handler.message_type)
            if taken.setdefault(topic, handler.label) != handler.label:
                raise ConfigError(f"{taken[topic]} and {handler.label} both handle {topic}. Keep one.")
    return handlers


def _inspect(label: str, name: str, method: Any, options: _Options) -> list[Handler]:
    if not inspect.iscoroutinefunction(method):
        raise ConfigError(f"{label} is marked @on but is not async. Write `async def {name}`.")
    parameters = list(inspect.signature(method).parameters)
    if len(parameters) != 2:
        raise ConfigError(f"{label} must take `self` and one event, as in `{name}(self, event: UserMessage)`.")
    try:
        hints = get_type_hints(method)
    except NameError as error:
        known = [known_type.__name__ for known_type in message_types().values()]
        raise ConfigError(
            f"{label} is annotated with {error.name!r}, which is not defined in its module."
            f"{did_you_mean(error.name or '', known)}"
        ) from error
    annotation = hints.get(parameters[1])
    if options.patterns:
        if annotation not in (None, RawEvent, Any):
            raise ConfigError(f"{label} subscribes by pattern, so it gets a RawEvent. Annotate it as one.")
        return [Handler(label, name, None, options)]
    is_union = get_origin(annotation) in (Union, UnionType)
    types = get_args(annotation) if is_union else (annotation,)
    for message_type in types:
        _check_type(label, parameters[1], message_type)
        is_request = kind_of(message_type) in ("command", "query")
        wants_reply = is_request and reply_type_of(message_type) not in (None, type(None), Any)
        if wants_reply and hints.get("return", Any) is type(None):
            raise ConfigError(f"{label} returns None, but {message_type.__name__} asks for a reply. Return it.")
    return [Handler(label, name, message_type, options) for message_type in types]


def _check_type(label: str, parameter: str, annotation: Any) -> None:
    known = message_types()
    is_event = isinstance(annotation, type) and issubclass(annotation, Message)
    if not is_event or annotation.__module__ == Message.__module__:
        written = getattr(annotation, "__name__", parameter)
        hint = did_you_mean(written, [known_type.__name__ for known_type in known.values()])
        raise ConfigError(
            f"{label} must annotate `{parameter}` with a subclass of Event, Command, Signal or Query, "
            f"or name topics as in @on('user_*').{hint}"
        )
    first = known[topic_of(annotation)]
    if topic_of(annotation) == "reply" or (first is not annotation and _is_built_in(first)):
        raise ConfigError(
            f"{annotation.__name__} has the topic of a built-in event. Rename the class, or set its topic_name."
        )
    if "order_by" in annotation.__struct_fields__:
        raise ConfigError(f"{annotation.__name__} annotates order_by, which makes it a field. Drop the annotation.")
    fields = (*annotation.__struct_fields__, *ENVELOPE_KEYS)
    order_by = annotation.order_by
    if order_by is not None and order_by not in fields:
        raise ConfigError(
            f"{annotation.__name__}.order_by is {order_by!r}, which is not one of its fields."
            f"{did_you_mean(str(order_by), fields)}"
        )


def _is_built_in(message_type: type) -> bool:
    return message_type.__module__.startswith("mnemobus.schemas")
