"""Turns recorded events into the nodes of an explanation."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from mnemobus.schemas.base import REPLY_TOPIC, RawEvent
from mnemobus.schemas.graph import Decision, Node, NodeType

_TYPES: dict[str, NodeType] = {
    "think": "planning",
    "complete": "reasoning",
    "add_memory": "memory_access",
    "import_messages": "memory_access",
    "forget": "memory_access",
    "delegated": "planning",
    "file_attached": "file_op",
    "export_data": "file_op",
    "import_data": "file_op",
    "snapshot": "file_op",
}
_EPOCH = datetime.fromtimestamp(0, UTC)


def build_tree(events: Sequence[RawEvent]) -> list[Node]:
    """Return nodes depth first, by their parents. Time only orders the children of one parent."""
    by_time = sorted(events, key=lambda event: event.envelope.time or _EPOCH)
    nodes = {event.envelope.id: _node(event) for event in by_time if event.topic != REPLY_TOPIC}
    for reply in by_time:
        if reply.topic == REPLY_TOPIC and (asked := nodes.get(reply.envelope.answers or "")):
            nodes[asked.id] = _answered(asked, reply)
    children: defaultdict[str | None, list[Node]] = defaultdict(list)
    for node in nodes.values():
        # Feedback is caused by a later message, and hangs from the turn that it is about.
        if node.parent not in nodes and node.turn in nodes and node.turn != node.id:
            node = replace(node, parent=node.turn)
        children[node.parent if node.parent in nodes else None].append(node)
    ordered, waiting = [], children[None][::-1]
    while waiting:
        ordered.append(waiting.pop())
        waiting += children[ordered[-1].id][::-1]
    return ordered


def _node(event: RawEvent) -> Node:
    envelope = event.envelope
    node = Node(
        id=envelope.id,
        # What a client adds to a turn, such as a cancel, has no cause but belongs under its message.
        parent=envelope.cause or (envelope.turn if envelope.turn != envelope.id else None),
        type=_TYPES.get(event.topic, "tool_call" if envelope.kind == "command" else "reasoning"),
        action=event.topic,
        actor=envelope.source,
        time=envelope.time or _EPOCH,
        session=envelope.session,
        turn=envelope.turn,
        input=event.body,
        forgotten=envelope.forgotten,
    )
    if event.topic == "agent_reply":
        return replace(node, input=None, output=event.body, error=_message_of(event.body.get("error")))
    if event.topic == "dead_letter":
        return replace(node, error=_message_of(event.body.get("error")))
    if event.topic == "decision":
        try:
            made = msgspec.convert(event.body, Decision)
        except msgspec.ValidationError:
            return node
        return replace(
            node,
            type=made.type,
            action=made.action,
            input=made.input,
            output=made.output,
            error=made.error,
            reason=made.reason,
        )
    return node


def _answered(node: Node, reply: RawEvent) -> Node:
    value = reply.body.get("value")
    reasoning = value.get("reasoning") if isinstance(value, dict) else None
    error = reply.body.get("error")
    if node.action == "run_skill" and isinstance(value, dict):
        error = None if value.get("status") == "needs_approval" else value.get("error")
        node = replace(node, type="file_op" if value.get("files") else node.type)
    return replace(
        node,
        output=value,
        error=_message_of(error),
        reason=reasoning if isinstance(reasoning, str) else node.reason,
        latency_ms=round(((reply.envelope.time or node.time) - node.time).total_seconds() * 1000, 1),
    )


def _message_of(error: Any) -> str | None:
    if isinstance(error, dict):
        return str(error.get("message") or error.get("code"))
    return None if error is None else str(error)
