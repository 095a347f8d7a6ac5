"""Erases forgotten text from events of any type, by the ids that the text travels with.

A JSON object is forgotten if its `id`, or one of its `sources`, is. A whole event is forgotten if
that is true of its body, or if its own id, its turn or its cause is forgotten.
"""

import re
from collections.abc import Set
from typing import Any

import msgspec
from msgspec.structs import replace

from mnemobus.bus.protocol import Packet, encode
from mnemobus.schemas.base import Envelope

# Ids, times and fixed words stay, so that an event keeps its shape and its type.
_LABELS = frozenset({"id", "ids", "sources", "time", "timestamp", "as_of", "agent", "actor", "session", "turn"})
_LABEL_ENDINGS = ("_id", "_ids")
_ENUMERATIONS = frozenset(
    {
        "role",
        "kind",
        "type",
        "message_type",
        "status",
        "action",
        "format",
        "origin",
        "tool",
        "mode",
        "state",
        "effects",
        "request_type",
        "layer",
        "method",
    }
)
_FIXED_WORD = re.compile(r"[a-z_]{1,40}")


def erase_event(envelope: Envelope, body: Any, forgotten: Set[str]) -> tuple[Any, bool]:
    """Return the body without forgotten text, and whether the whole event is forgotten."""
    if is_derived(envelope, forgotten) or _names_any(body, forgotten):
        return _blank(body), True
    return _erase_within(body, forgotten), False


def clean_packet(packet: Packet, forgotten: Set[str]) -> Packet:
    """Return the event without forgotten text: the same object if it has none."""
    envelope = packet.envelope
    if not forgotten or not (is_derived(envelope, forgotten) or may_name_records(bytes(packet.body))):
        return packet
    try:
        body = msgspec.json.decode(packet.body)
    except msgspec.DecodeError:
        # Valid JSON that Python cannot hold, such as 1e999: no subscriber can read it either.
        return packet
    erased, whole = erase_event(envelope, body, forgotten)
    if erased == body and (envelope.forgotten or not whole):
        return packet
    return Packet(packet.topic, erased_envelope(envelope) if whole else envelope, msgspec.Raw(encode(erased)))


def erased_envelope(envelope: Envelope) -> Envelope:
    # A key may be copied from the body, but one made of a session's name must go on ordering it.
    keeps_key = envelope.key == f"{envelope.user}/{envelope.session}"
    return replace(envelope, forgotten=True, key=envelope.key if keeps_key else None)


def named_ids(envelope: Envelope, body: Any) -> set[str]:
    """Return every id whose forgetting would change this event."""
    found, waiting = [envelope.id, envelope.turn, envelope.cause], [body]
    for value in waiting:
        if isinstance(value, dict):
            found += _names(value)
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
    return {name for name in found if name is not None}


def is_derived(envelope: Envelope, forgotten: Set[str]) -> bool:
    return envelope.id in forgotten or envelope.turn in forgotten or envelope.cause in forgotten


def may_name_records(encoded: bytes) -> bool:
    """A quick test that spares decoding most bodies."""
    return b'"id"' in encoded or b'"sources"' in encoded


def _names(value: dict[str, Any]) -> list[str]:
    sources = value.get("sources")
    named = [value.get("id"), *(sources if isinstance(sources, list) else ())]
    return [name for name in named if isinstance(name, str)]


def _names_any(value: Any, forgotten: Set[str]) -> bool:
    return isinstance(value, dict) and not forgotten.isdisjoint(_names(value))


def _erase_within(value: Any, forgotten: Set[str]) -> Any:
    if isinstance(value, list):
        return [_erase_within(item, forgotten) for item in value]
    if not isinstance(value, dict):
        return value
    if _names_any(value, forgotten):
        return _blank(value)
    return {key: _erase_within(item, forgotten) for key, item in value.items()}


def _blank(value: Any) -> Any:
    if isinstance(value, str):
        return ""
    if isinstance(value, list):
        return [_blank(item) for item in value]
    if isinstance(value, dict):
        if (
            value.keys() == {"code", "message"}
            and isinstance(value["code"], str)
            and _FIXED_WORD.fullmatch(value["code"])
        ):
            return {**value, "message": ""}
        return {key: item if is_structural(key, item) else _blank(item) for key, item in value.items()}
    return value


def is_structural(key: str, value: Any) -> bool:
    if key in _ENUMERATIONS:
        return isinstance(value, str) and _FIXED_WORD.fullmatch(value) is not None
    flat = isinstance(value, str) or (isinstance(value, list) and all(isinstance(v, str) for v in value))
    return flat and (key in _LABELS or key.endswith(_LABEL_ENDINGS))
