"""Brings the conversations of other programs into the shape of our own import lines."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from mnemobus.actors.lib.text.loose_json import dig, items_at, parsed, text_of, with_plain_keys
from mnemobus.bus import InputError
from mnemobus.bus.ids import derived_id

Fields = dict[str, Any]

_NOT_SPEECH = ("tool", "function")
_NAMING_MESSAGES = 4
"""Many conversations start with the same greeting."""
_LONGEST = 60_000
"""Characters. A longer message, such as a pasted log, is kept in parts."""
_TIME_KEYS = ("time", "timestamp", "created_at", "create_time", "date")
_MARKER = re.compile(r" ?\ue200(\w*)\ue202?([^\ue201]*)\ue201| ?【[^】†]{0,40}†[^】]*】|[\ue200-\ue206]")
"""ChatGPT's citations and cards, which its own page draws."""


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
            messages = _from_claude(fields)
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
                "content": _MARKER.sub(_shown_for, text_of(items_at(message, "content", "parts"))),
                "time": dig(message, "create_time") or conversation.get("create_time"),
            }


def _shown_for(marker: re.Match[str]) -> str:
    """An entity stands in its sentence, as ["city", "Oslo", …], and so does a link's label. A citation does not."""
    shown = ""
    if marker[1] in ("entity", "product_entity") and isinstance(fields := parsed(marker[2]), list):
        shown = text_of(fields[1:2])
    elif marker[1] in ("url", "video", "link_title"):
        shown = marker[2].partition("\ue202")[0]
    return " " * marker[0].startswith(" ") + shown if shown else ""


def _from_claude(conversation: Fields) -> Iterator[Fields]:
    for message in _last_branch(conversation):
        parts = [part for part in items_at(message, "content") if dig(part, "type") == "text"]
        said = {"role": dig(message, "sender"), "time": dig(message, "created_at")}
        yield {**said, "id": dig(message, "uuid"), "content": text_of(parts) or dig(message, "text")}
        # As messages of their own, so that an export that was imported without them gains them.
        for number, pasted in enumerate(items_at(message, "attachments"), 1):
            pasted_id = dig(message, "uuid") and f"{dig(message, 'uuid')}+pasted{number}"
            yield {**said, "id": pasted_id, "content": dig(pasted, "extracted_content")}


def _last_branch(conversation: Fields) -> list[Any]:
    """An edit forks the conversation. An older export names no parents, and is taken whole."""
    messages = items_at(conversation, "chat_messages")
    if not messages or not all(dig(message, "parent_message_uuid") for message in messages[1:]):
        return messages
    by_id, branch = {str(dig(message, "uuid")): message for message in messages}, dict[str, Any]()
    current = str(conversation.get("current_leaf_message_uuid"))
    current = current if current in by_id else str(dig(messages[-1], "uuid"))
    while current in by_id and current not in branch:
        branch[current] = by_id[current]
        current = str(dig(by_id[current], "parent_message_uuid"))
    return list(branch.values())[::-1]
