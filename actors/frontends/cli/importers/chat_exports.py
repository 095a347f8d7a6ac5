"""Brings the conversations of other programs into the shape of our own import lines."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from mnemobus.actors.lib.text.loose_json import dig, items_at, text_of, with_plain_keys
from mnemobus.bus import InputError
from mnemobus.bus.ids import derived_id

Fields = dict[str, Any]

_NOT_SPEECH = ("tool", "function")
_NAMING_MESSAGES = 4
"""Many conversations start with the same greeting."""
_LONGEST = 60_000
"""Characters. A longer message, such as a pasted log, is kept in parts."""
_TIME_KEYS = ("time", "timestamp", "created_at", "create_time", "date")


def flat_messages(values: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Fields]]:
    """Yield each message with its place. What is no speech, such as a tool's result or an image, is left out."""
    session, values = None, iter(values)
    first_values = list(islice(values, _NAMING_MESSAGES))
    for place, value in chain(first_values, values):
        if not isinstance(value, dict):
            raise InputError(f'{place} is not a JSON object. Write each message as {{"text": "..."}}.')
        fields = with_plain_keys(value)
        if "mapping" in fields:
            messages: Iterable[Any] = _from_chatgpt(fields)
        elif "chat_messages" in fields:
            messages = map(_from_claude, items_at(fields, "chat_messages"))
        elif "text" in fields or not ("content" in fields or "tool_calls" in fields or "messages" in fields):
            yield place, fields
            continue
        elif "messages" not in fields:
            # One array is one conversation. Named by its start, it is still the same one when it has grown.
            objects = (with_plain_keys(item) for _, item in first_values if isinstance(item, dict))
            session = session or _session_name(list(objects))
            yield from ((place, {"session": session, **part}) for part in _text_parts(fields))
            continue
        else:
            messages = items_at(fields, "messages")
        messages = [with_plain_keys(item) for item in messages if isinstance(item, dict)]
        given_id = next(filter(None, map(fields.get, ("conversation_id", "uuid", "id", "session"))), None)
        name = given_id or _session_name(messages)
        for number, message in enumerate(messages, 1):
            yield from ((f"{place}, message {number}", {"session": name, **part}) for part in _text_parts(message))


def _session_name(messages: list[Fields]) -> str:
    return f"imported-{derived_id(*(text_of(message.get('content')) for message in messages[:_NAMING_MESSAGES]))[:12]}"


def _text_parts(message: Fields) -> Iterator[Fields]:
    text, role = text_of(message.get("content") or message.get("text")), message.get("role")
    if text.strip() and role not in _NOT_SPEECH:
        time = next(filter(None, map(message.get, _TIME_KEYS)), None)
        role = "system" if role == "developer" else role
        fields = {"speaker": message.get("name"), **message, "time": time, "role": role}
        for start in (start for start in range(0, len(text), _LONGEST) if text[start : start + _LONGEST].strip()):
            part_id = {"id": f"{fields['id']}+{start}"} if start and fields.get("id") else {}
            yield {**fields, **part_id, "text": text[start : start + _LONGEST]}


def _from_chatgpt(conversation: Fields) -> Iterator[Fields]:
    """Editing a message forks the tree. The conversation is the branch that was last looked at."""
    nodes = conversation["mapping"] if isinstance(conversation["mapping"], dict) else {}
    branch: dict[str, Any] = {}
    current = str(conversation.get("current_node") or next(reversed(nodes), ""))
    while current in nodes and current not in branch:
        branch[current] = dig(nodes[current], "message")
        current = str(dig(nodes[current], "parent"))
    for node_id, message in reversed(branch.items()):
        is_hidden = dig(message, "metadata", "is_visually_hidden_from_conversation")
        if not is_hidden and dig(message, "recipient") in (None, "all") and dig(message, "author", "role") != "system":
            yield {
                "id": dig(message, "id") or node_id,
                "role": dig(message, "author", "role"),
                "content": items_at(message, "content", "parts"),
                "time": dig(message, "create_time") or conversation.get("create_time"),
            }


def _from_claude(message: Any) -> Fields:
    parts = [part for part in items_at(message, "content") if dig(part, "type") == "text"]
    content = text_of(parts) or dig(message, "text")
    role, time = dig(message, "sender"), dig(message, "created_at")
    return {"id": dig(message, "uuid"), "role": role, "content": content, "time": time}
