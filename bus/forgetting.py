"""Erases forgotten text from events of any type, by the ids that the text travels with.

A JSON object is forgotten if its `id`, or one of its `sources`, is. A whole event is forgotten if
that is true of its body, or if its own id, its turn or its cause is forgotten.
"""

from collections.abc import Set
from typing import Any

from mnemobus.schemas.base import Envelope

# These hold ids, times and fixed words. They stay, so that the event keeps its shape and its type.
_STRUCTURAL = frozenset(
    {"id", "ids", "sources", "role", "kind", "type", "status", "action", "code", "time", "timestamp"}
    | {"agent", "actor", "session", "turn", "mode", "format", "verdict", "tool", "purpose"}
)
_STRUCTURAL_ENDINGS = ("_id", "_ids", "_type", "_time", "_at")


def erase_event(envelope: Envelope, body: Any, forgotten: Set[str]) -> tuple[Any, bool]:
    """Return the body without forgotten text, and whether the whole event is forgotten."""
    if is_derived(envelope, forgotten) or _names_any(body, forgotten):
        return _blank(body), True
    return _erase_within(body, forgotten), False


def is_derived(envelope: Envelope, forgotten: Set[str]) -> bool:
    return envelope.id in forgotten or envelope.turn in forgotten or envelope.cause in forgotten


def may_name_records(encoded: bytes) -> bool:
    """A quick test that spares decoding most bodies."""
    return b'"id"' in encoded or b'"sources"' in encoded


def _names_any(value: Any, forgotten: Set[str]) -> bool:
    if not isinstance(value, dict):
        return False
    sources = value.get("sources")
    named = [value.get("id"), *(sources if isinstance(sources, list) else ())]
    return any(isinstance(name, str) and name in forgotten for name in named)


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
        return {key: item if _is_structural(key, item) else _blank(item) for key, item in value.items()}
    return value


def _is_structural(key: str, value: Any) -> bool:
    flat = isinstance(value, str) or (isinstance(value, list) and all(isinstance(v, str) for v in value))
    return flat and (key in _STRUCTURAL or key.endswith(_STRUCTURAL_ENDINGS))
