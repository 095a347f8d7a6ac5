"""Reads JSON whose shape nobody has promised, such as a plugin's events."""

from typing import Any

import msgspec


def dig(value: Any, *path: str) -> Any:
    """Return what lies under these keys, or None."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def items_at(value: Any, *path: str) -> list[Any]:
    found = dig(value, *path)
    return found if isinstance(found, list) else []


def with_plain_keys(fields: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in fields.items()}


def text_of(content: Any) -> str:
    """Return the text of a chat message's content, which is a string or a list of parts."""
    if isinstance(content, list):
        texts = (part if isinstance(part, str) else text_of(dig(part, "text")) for part in content)
        return "\n".join(filter(None, texts))
    return content if isinstance(content, str) else ""


def without_surrogates(text: str) -> str:
    """Drop the halves of characters, which JSON can spell and UTF-8 cannot."""
    return text.encode(errors="ignore").decode()


def parsed(arguments: Any) -> Any:
    """Return a call's arguments as JSON if they are that, and otherwise as they came."""
    try:
        return msgspec.json.decode(arguments) if isinstance(arguments, str) else arguments
    except (msgspec.DecodeError, RecursionError):
        return arguments
