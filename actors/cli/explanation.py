"""Words a turn's nodes as a tree that a person can read."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from mnemobus.actors.cli.output import local_time, one_line
from mnemobus.schemas.graph import Explanation, Node


def describe_turn(explanation: Explanation) -> str:
    nodes = explanation.nodes
    session = f", session {nodes[0].session}" if nodes[0].session else ""
    ids = {node.id for node in nodes}
    lines = [f"Turn {explanation.turn}{session}, {local_time(nodes[0].time)}"]
    last_child = {node.parent: node.id for node in nodes}
    indents: dict[str | None, str] = {}
    for node in nodes:
        is_last, above = last_child[node.parent] == node.id, indents.get(node.parent, "")
        branch, below = ("", "") if node.parent not in ids else ("└─ ", "   ") if is_last else ("├─ ", "│  ")
        indents[node.id] = above + below
        lines.append(above + branch + _headline(node))
        bar = "│ " if node.id in last_child else "  "
        lines += [indents[node.id] + bar + detail for detail in _details(node)]
    return "\n".join(lines)


def _field(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def _brief(value: Any) -> str:
    return one_line(value if isinstance(value, str) else msgspec.json.encode(value).decode())


def _headline(node: Node) -> str:
    timing = f" ({node.latency_ms:,.0f} ms)" if node.latency_ms is not None else ""
    if node.forgotten:
        return f"{node.action}{timing}: (forgotten)"
    match node.action:
        case "user_message":
            earlier = len(_field(node.input, "conversation_history") or ())
            return f"message: {_brief(_field(node.input, 'content'))}" + f" (with {earlier} earlier records)" * bool(
                earlier
            )
        case "agent_reply":
            return f"reply ({_field(node.output, 'status')}): {_brief(_field(node.output, 'content'))}"
        case "search_memory":
            return f"search memory: {_brief(_field(node.input, 'query'))}"
        case "delegated":
            return f"sub-agent ({_brief(_field(node.input, 'mode'))}): {_brief(_field(node.input, 'task'))}"
        case "file_attached":
            return f"attach {_brief(_field(_field(node.input, 'file'), 'path'))}"
        case "feedback_given":
            return f"feedback: {_brief(_field(node.input, 'content'))}"
        case "build_context":
            return "build the prompt"
        case "route":
            return "route"
        case "run_skill":
            return f"run {_brief(_field(node.input, 'skill'))}{timing}: {_brief(_field(node.input, 'arguments'))}"
        case "approval_requested":
            return f"ask for approval of {_brief(_field(_field(node.input, 'approval'), 'skill'))}"
        case "approval_answered":
            return "{} was {} by {}".format(*(_brief(_field(node.input, name)) for name in ("skill", "state", "by")))
        case "think":
            return f"think{timing}"
        case "complete":
            tokens = [_field(node.output, name) for name in ("input_tokens", "output_tokens")]
            usage = f", {tokens[0]} tokens in and {tokens[1]} out" if tokens[0] is not None else ""
            return f"ask the model{timing}: {len(_field(node.input, 'messages') or ())} messages{usage}"
    given = f": {_brief(node.input)}" if node.input else ""
    return f"{one_line(node.action)}{timing}, from {one_line(node.actor)}{given}"


def _details(node: Node) -> Iterator[str]:
    if node.reason:
        yield one_line(node.reason, 300)
    if node.error and node.action != "agent_reply":
        yield f"failed: {one_line(node.error, 300)}"
    if node.action == "search_memory":
        yield from _hits("kept  ", _field(node.output, "kept") or ())
        yield from _hits("passed", _field(node.output, "passed_over") or ())
    elif node.action == "delegated":
        yield f"inherited {_brief(_field(node.input, 'inherited'))}"
        for each in _field(node.input, "withheld") or ():
            yield "withheld {} {}: {}".format(*(_brief(_field(each, name)) for name in ("kind", "name", "reason")))
    elif node.action == "route":
        candidates = _field(node.output, "candidates") or ()
        yield "candidates: " + ", ".join(
            f"{_brief(_field(each, 'skill'))} {_field(each, 'score') or 0:.2f}" for each in candidates
        )
    elif node.action == "run_skill":
        if node.output is not None and not node.error:
            yield f"→ {_brief(_field(node.output, 'text') or _field(node.output, 'error') or 'done')}"
    elif node.action == "think":
        yield from (f"{name}: {_brief(text)}" for name in ("analysis", "plan") if (text := _field(node.output, name)))
        for call in _field(node.output, "calls") or ():
            yield f"call {_brief(_field(call, 'tool'))} {_brief(_field(call, 'arguments'))}"
    elif node.output is not None and node.action not in ("agent_reply", "complete", "build_context"):
        yield f"→ {_brief(node.output)}"


def _hits(label: str, hits: Sequence[Any]) -> Iterator[str]:
    for hit in hits:
        reason = f" ({one_line(why)})" if (why := _field(hit, "reason")) else ""
        yield f"{label} {_field(hit, 'score') or 0:5.2f}  {one_line(_field(hit, 'text') or '(forgotten)', 60)}{reason}"
