"""Reads the prompts and final replies in a coding agent's transcript, a line at a time."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, TextIO

import msgspec

from mnemobus.actors.lib.text.loose_json import dig, items_at, text_of

Line = dict[str, Any]
_TELLING_LINES = 50
_LONGEST_LINE = 32 << 20
_CLAUDE_SKIPS = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage", "isVisibleInTranscriptOnly")


@dataclass(frozen=True)
class Said:
    role: Literal["user", "agent", "tool"]
    """`tool` marks a call. What the agent said before one was not its final reply."""
    text: str = ""
    session: str = ""
    folder: str = ""
    time: Any = None


@dataclass(frozen=True)
class Transcript:
    client: str
    said: Iterator[Said]


def read_transcript(file: TextIO, path: Path) -> Transcript | None:
    """Return None if the file is no transcript. Lines that are not understood are skipped."""
    values = _objects(file)
    head = list(islice(values, _TELLING_LINES))
    for client, (is_theirs, read) in _READERS.items():
        if any(map(is_theirs, head)):
            return Transcript(client, _final_only(read(chain(head, values), path)))
    return None


def last_reply(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        transcript = read_transcript(lines, path)
        last = list(transcript.said)[-1:] if transcript else []
    return "".join(said.text for said in last if said.role == "agent")


def _objects(file: TextIO) -> Iterator[Line]:
    """Yield an empty one for any other line. A line of any length is read in pieces, which do not parse."""
    rest = iter(partial(file.readline, _LONGEST_LINE), "")
    for number, line in enumerate(rest):
        # An older Gemini CLI wrote a session as one indented object.
        if not number and line.strip() == "{" and re.match(r'\s*"sessionId"', line := next(rest, "")):
            line = "".join(["{", line, *rest])
        yield value if isinstance(value := _parsed(line.lstrip("\ufeff")), dict) else {}


def _parsed(line: str) -> Any:
    """msgspec is the quicker, but refuses half a character."""
    for decode in (msgspec.json.decode, json.loads):
        try:
            return decode(line)
        except (ValueError, RecursionError):
            continue
    return None


def _final_only(spoken: Iterable[Said]) -> Iterator[Said]:
    replies: list[Said] = []
    for said in spoken:
        if said.role == "agent":
            replies += [said] * bool(said.text.strip())
            continue
        if said.role == "user":
            yield from (*replies, said)
        replies = []
    yield from replies


def _from_claude(lines: Iterable[Line], path: Path) -> Iterator[Said]:
    for line in lines:
        if any(map(line.get, _CLAUDE_SKIPS)) or dig(line, "message", "model") == "<synthetic>":
            continue
        content = dig(line, "message", "content")
        kinds = [dig(block, "type") for block in items_at(line, "message", "content")]
        session, folder = text_of(line.get("sessionId")) or path.stem, text_of(line.get("cwd"))
        said = Said("user", "", session, folder, line.get("timestamp"))
        is_call = "tool_use" in kinds or dig(line, "message", "stop_reason") == "tool_use"
        if is_call or "tool_result" in kinds or "toolUseResult" in line:
            yield Said("tool")
        elif line.get("type") in ("user", "assistant"):
            yield replace(said, role="user" if line["type"] == "user" else "agent", text=text_of(content))
        elif dig(line, "attachment", "type") == "queued_command":
            # Typed while the agent worked.
            yield from (Said("tool"), replace(said, text=text_of(dig(line, "attachment", "prompt"))))


def _from_codex(lines: Iterable[Line], path: Path) -> Iterator[Said]:
    """Each message is there twice, as an item and as an event. The items are in every version."""
    place = Said("user", session=path.stem)
    for line in lines:
        payload, kind = line.get("payload"), text_of(dig(line, "payload", "type"))
        if line.get("type") == "session_meta" and place.session == path.stem:
            if dig(payload, "source", "subagent"):
                return
            place = replace(place, session=text_of(dig(payload, "id")) or path.stem)
        if line.get("type") in ("session_meta", "turn_context"):
            place = replace(place, folder=text_of(dig(payload, "cwd")) or place.folder)
        elif line.get("type") != "response_item":
            continue
        elif kind.endswith("_call"):
            yield Said("tool")
        elif kind == "message" and (role := dig(payload, "role")) in ("user", "assistant") and _is_spoken(payload):
            text = text_of(dig(payload, "content"))
            yield replace(place, role="user" if role == "user" else "agent", text=text, time=line.get("timestamp"))


def _is_spoken(message: Any) -> bool:
    origins = items_at(message, "internal_chat_message_metadata_passthrough", "content_item_metadata")
    is_the_clients = bool(origins) and all(dig(origin, "provenance", "type") == "harness" for origin in origins)
    return not is_the_clients and dig(message, "phase") != "commentary"


def _from_gemini(lines: Iterable[Line], path: Path) -> Iterator[Said]:
    """A message is written again whenever it changes, and the last version counts."""
    marker = path.parent.parent / ".project_root"
    folder = marker.read_text("utf-8", errors="replace").strip() if marker.is_file() else ""
    session, messages = path.stem, dict[str, Said]()
    for line in lines:
        if line.get("kind") == "subagent":
            return
        session = text_of(line.get("sessionId")) or session
        if (rewound := line.get("$rewindTo")) in list(messages):
            messages = dict(list(messages.items())[: list(messages).index(rewound)])
        for message in (line, *items_at(line, "messages"), *items_at(line, "$set", "messages")):
            if (kind := dig(message, "type")) in ("user", "gemini"):
                parts = items_at(message, "content")
                is_call = message.get("toolCalls") or any(dig(part, "functionResponse") for part in parts)
                text = text_of([part for part in parts if not dig(part, "thought")] or message.get("content"))
                said = Said("user" if kind == "user" else "agent", text, session, folder, message.get("timestamp"))
                messages[text_of(message.get("id")) or str(len(messages))] = Said("tool") if is_call else said
    ordered = list(messages.values())
    for before, said in zip([Said("tool"), *ordered], ordered, strict=False):
        # After a compaction the client answers its own summary, in the model's name.
        if said.role != "agent" or "</state_snapshot>" not in before.text:
            yield said


_READERS: dict[str, tuple[Callable[[Line], bool], Callable[[Iterable[Line], Path], Iterator[Said]]]] = {
    "gemini": (lambda line: {"sessionId", "projectHash"} <= line.keys(), _from_gemini),
    "codex": (lambda line: line.get("type") in ("session_meta", "response_item") and "payload" in line, _from_codex),
    "claude": (
        lambda line: (
            "text" not in line and ({"type", "sessionId"} <= line.keys() or {"type", "message", "uuid"} <= line.keys())
        ),
        _from_claude,
    ),
}
