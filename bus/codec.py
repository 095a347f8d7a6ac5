"""Turns typed events into packets, and back."""

from functools import cache
from typing import Any

import msgspec
from msgspec import Raw

from mnemobus.bus.causality import ENVELOPE_KEYS
from mnemobus.bus.errors import ConfigError, InputError, describe, error_from
from mnemobus.bus.protocol import TOPIC, Packet, check_body, encode, too_nested
from mnemobus.schemas.base import (
    REPLY_TOPIC,
    Command,
    Envelope,
    Event,
    Kind,
    Message,
    Outcome,
    Query,
    RawEvent,
    Signal,
    kind_of,
    message_types,
    reply_type_of,
    snake_case,
    topic_of,
)
from mnemobus.schemas.operations import TopicReport


@cache
def _decoder(value_type: Any) -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(value_type)


def pack(topic: str, envelope: Envelope, body: object, max_bytes: int) -> Packet:
    """Encode a body. Raises InputError here, at the sender, for one that the bus cannot carry."""
    try:
        encoded = encode(body)
        if not (envelope.user.isascii() and (envelope.session or "").isascii()) or envelope.key:
            encode(envelope)
    except RecursionError:
        raise too_nested(topic) from None
    except UnicodeEncodeError as error:
        raise InputError(f"This {topic} event holds text that is not valid UTF-8. Convert it first.") from error
    except (TypeError, msgspec.EncodeError) as error:
        raise InputError(f"This {topic} event cannot be written as JSON: {error}.") from error
    check_body(topic, encoded, max_bytes)
    return Packet(topic, envelope, Raw(encoded))


def unpack(packet: Packet, message_type: type[Message] | None) -> Any:
    """Decode a body as its type, or with None as a RawEvent. Unknown fields are ignored."""
    try:
        if message_type is not None:
            return _decoder(message_type).decode(packet.body)
        return RawEvent(topic=packet.topic, envelope=packet.envelope, body=msgspec.json.decode(packet.body))
    except msgspec.DecodeError as error:
        raise InputError(f"This {packet.topic} event does not fit its schema: {error}.") from error


def unpack_reply(reply: Packet, request_type: type[Message]) -> Any:
    """Return a reply's value, or raise its error."""
    try:
        outcome = _decoder(Outcome).decode(reply.body)
        if outcome.error is None:
            reply_type = reply_type_of(request_type)
            return _decoder(reply_type).decode(outcome.value)
    except msgspec.DecodeError as error:
        raise InputError(
            f"{reply.envelope.source} answered {topic_of(request_type)} with the wrong type: {error}."
        ) from error
    raise error_from(outcome.error)


@cache
def declaration(message_type: type[Message]) -> TopicReport:
    """Describe a type for `bus topics`. Raises ConfigError if it cannot travel as JSON."""
    kind = kind_of(message_type)
    try:
        schema = msgspec.json.schema(message_type)
        reply_schema = msgspec.json.schema(reply_type_of(message_type)) if kind in ("command", "query") else None
    except (TypeError, NameError) as error:
        raise ConfigError(
            f"{message_type.__name__} cannot travel on the bus ({describe(error)}). "
            "Use types that msgspec can write as JSON."
        ) from error
    return TopicReport(
        topic=topic_of(message_type),
        kind=kind,
        order_by=message_type.order_by,
        schema=schema,
        reply_schema=reply_schema,
    )


def stand_in(report: TopicReport, body: object, place: str) -> Any:
    """Return an event for a topic whose class may be in another process, checked as far as possible."""
    if not TOPIC.fullmatch(report.topic) or report.topic == REPLY_TOPIC or report.topic != snake_case(report.topic):
        raise InputError(f"{report.topic!r} cannot be published. A topic is in snake case, such as order_placed.")
    if not isinstance(body, dict):
        raise InputError(f"{place} is not a JSON object. Write it as {{...}}.")
    try:
        if (known := message_types().get(report.topic)) and known.__module__.startswith("mnemobus.schemas"):
            return msgspec.convert(body, known)
    except msgspec.ValidationError as error:
        raise _misfit(report, place, str(error)) from error
    if report.schema is not None:
        from jsonschema import Draft202012Validator
        from jsonschema.exceptions import best_match

        if problem := best_match(Draft202012Validator(report.schema).iter_errors(body)):
            raise _misfit(report, place, f"{problem.message} - at `{problem.json_path}`")
    return _class_for(report.topic, report.kind, report.order_by, tuple(body))(*body.values())


@cache
def _class_for(topic: str, kind: Kind, order_by: str | None, keys: tuple[str, ...]) -> Any:
    # Numbered fields, renamed on the wire: a JSON key need not be a Python name.
    names = [key if key == order_by else f"field{number}" for number, key in enumerate(keys)]
    ordered = order_by in keys or order_by in ENVELOPE_KEYS
    return msgspec.defstruct(
        topic,
        names,
        bases=({"command": Command, "signal": Signal, "query": Query}.get(kind, Event),),
        rename=dict(zip(names, keys, strict=True)),
        namespace={"order_by": order_by if ordered else None},
    )


def _misfit(report: TopicReport, place: str, problem: str) -> InputError:
    return InputError(f"{place} does not fit {report.topic}: {problem}. See `mnemobus bus topics {report.topic}`.")
