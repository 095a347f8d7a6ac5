"""What an event adds to the graph's tables of calls, runs, failures, uses and measures. None of it is text."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from mnemobus.actors.graph.error_kinds import key_of, kind_of
from mnemobus.actors.graph.tree import message_of, type_of
from mnemobus.actors.lib.text.loose_json import dig, items_at
from mnemobus.actors.lib.text.ngram_model import load_model
from mnemobus.bus.ids import derived_id
from mnemobus.schemas.base import REPLY_TOPIC, RawEvent
from mnemobus.schemas.capture import HOOK

IMPORTED = "import"
"""The source of the events that are made from another agent's run."""

_FAILED = ("failed", "refused", "unknown")
_SUCCESS = {"answered": 1, "noted": 1, "failed": 0, "abstained": 0}
_RECORDED_ALREADY = ("model_unreachable", "prompt_too_long")
"""A `think` that fails so only passes on the error of its `complete`."""


@dataclass(frozen=True)
class RecordedCall:
    tool: str
    arguments: Any
    error: str | None


@dataclass
class Facts:
    type: str
    action: str | None = None
    """Of a call or a failure."""
    failure: str | None = None
    """The id of its pattern."""
    call: RecordedCall | None = None
    uses: list[tuple[str, str]] = field(default_factory=list)
    measures: list[tuple[str, float, int]] = field(default_factory=list)
    """Each is a name, a sum and how many it is the sum of."""
    succeeded: bool | None = None
    """For the reply that ends a run."""
    verdict: tuple[str, bool] | None = None
    """A turn, and whether its user was pleased with it."""


def related_id(event: RawEvent) -> str | None:
    """Return the id of the earlier event that `facts_of` needs."""
    if event.topic == "agent_reply":
        return event.envelope.turn
    return event.envelope.cause if event.topic == "dead_letter" or _is_refusal(event) else None


def facts_of(event: RawEvent, related: Mapping[str, RawEvent]) -> Facts:
    earlier = related.get(related_id(event) or "")
    facts = Facts(type_of(earlier if earlier and _is_refusal(event) else event))
    if event.envelope.forgotten:
        return facts
    facts.call = call_in(event)
    if facts.call:
        facts.action, facts.type = facts.call.tool, "file_op" if facts.type == "file_op" else "tool_call"
    elif error_in(event):
        facts.action = _failed_action(event, earlier)
    if facts.action and (kind := failure_kind(event)):
        facts.failure = derived_id(facts.type, facts.action, key_of(kind))[:16]
    if event.envelope.turn:
        facts.uses = [(use_key(item), how) for item, how in _uses(event) if isinstance(item, str) and item]
    if event.topic == "agent_reply":
        facts.succeeded = event.body.get("status", "answered") in ("answered", "noted")
    facts.verdict = _verdict(event)
    # The monitor is of our own agent.
    if event.envelope.source not in (IMPORTED, HOOK):
        facts.measures = [measure for measure in _measures(event, earlier) if isinstance(measure[1], int | float)]
        facts.measures += [("feedback", facts.verdict[1], 1)] if facts.verdict else []
    return facts


def use_key(item: str) -> str:
    """A path is kept as a hash, so that these tables hold nothing to forget."""
    return derived_id(item) if item.startswith("/") else item


def call_in(event: RawEvent) -> RecordedCall | None:
    """A skill's finished run, or what an actor recorded as a call of its own."""
    body = event.body
    if event.topic == "decision" and body.get("type") == "tool_call" and isinstance(body.get("action"), str):
        return RecordedCall(body["action"], body.get("input"), message_of(body.get("error")))
    run = body.get("value") if event.topic == REPLY_TOPIC else None
    if isinstance(run, dict) and isinstance(run.get("skill"), str) and "seal" in run and not run.get("is_chain"):
        if run.get("status") in _FAILED:
            return RecordedCall(run["skill"], run.get("arguments"), str(run.get("error") or run["status"]))
        return RecordedCall(run["skill"], run.get("arguments"), None) if run.get("status") == "ok" else None
    return None


def error_in(event: RawEvent) -> str | None:
    if call := call_in(event):
        return call.error
    return message_of(event.body.get("error")) if event.topic in (REPLY_TOPIC, "decision", "dead_letter") else None


def failure_kind(event: RawEvent) -> str | None:
    error, call = error_in(event), call_in(event)
    return kind_of(error, call and call.arguments) if error else None


def argument_digests(arguments: Any) -> dict[str, str]:
    """Enough to tell which arguments two calls differ in."""
    named = arguments if isinstance(arguments, dict) else {}
    return {name: derived_id(msgspec.json.encode(value).decode())[:6] for name, value in named.items()}


def _is_refusal(event: RawEvent) -> bool:
    return event.topic == REPLY_TOPIC and event.body.get("error") is not None


def _failed_action(event: RawEvent, earlier: RawEvent | None) -> str | None:
    """Return None for an error that is counted elsewhere, or that is only the answer to a mistyped command."""
    if event.topic == "decision":
        return str(event.body.get("action"))
    if event.topic == "dead_letter":
        return None if earlier and earlier.envelope.kind == "command" else str(event.body.get("topic"))
    code, topic = dig(event.body, "error", "code"), earlier.topic if earlier else event.envelope.source
    is_typo = code in ("bad_input", "not_found") and event.envelope.turn is None
    return None if is_typo or (topic == "think" and code in _RECORDED_ALREADY) else topic


def _uses(event: RawEvent) -> Iterator[tuple[Any, str]]:
    body = event.body
    if event.topic == "agent_reply":
        for citation in items_at(body, "citations"):
            yield dig(citation, "id"), "cited"
            if place := re.match(r"(/.*?)(?::\d+(?:-\d+)?|, page \d+)$", str(dig(citation, "source"))):
                yield place[1], "cited"
    elif event.topic == "file_attached":
        yield dig(body, "file", "path"), "read"
    elif event.topic == "decision":
        yield from ((item_id, "shown") for item_id in items_at(body, "output", "included_ids"))
        for hit in items_at(body, "output", "kept"):
            yield from ((dig(hit, name), "recalled") for name in ("id", "path"))
    elif (call := call_in(event)) and call.error is None and isinstance(call.arguments, dict):
        values = [item for value in call.arguments.values() for item in (value if isinstance(value, list) else [value])]
        written = items_at(body, "value", "files")
        for path in (item for item in values if isinstance(item, str) and item.startswith("/")):
            yield path, "written" if path in written else "read"


def _verdict(event: RawEvent) -> tuple[str, bool] | None:
    body = event.body
    if event.topic == "rate_routing" and isinstance(body.get("turn"), str):
        return body["turn"], bool(body.get("good"))
    if event.topic == "feedback_given" and event.envelope.turn:
        verdict = load_model("feedback").label_of(str(body.get("content")))
        return None if verdict == "neither" else (event.envelope.turn, verdict == "pleased")
    return None


def _measures(event: RawEvent, earlier: RawEvent | None) -> Iterator[tuple[str, Any, int]]:
    body, action = event.body, event.body.get("action") if event.topic == "decision" else None
    if event.topic == "agent_reply":
        yield "success_rate", _SUCCESS.get(str(body.get("status", "answered"))), 1
        if earlier and earlier.envelope.time and event.envelope.time:
            yield "latency", (event.envelope.time - earlier.envelope.time).total_seconds() * 1000, 1
        given, written, cached = (_count_at(body, "usage", f"{name}_tokens") for name in ("input", "output", "cached"))
        if given:
            yield from (("tokens", given + written, 1), ("prompt_cache_hits", cached, given))
    elif action in ("search_memory", "search_knowledge"):
        scores = [dig(hit, "relevance") or dig(hit, "cosine") for hit in items_at(body, "output", "kept")]
        yield "retrieval_relevance", max((score for score in scores if isinstance(score, float)), default=None), 1
    elif action == "route" and (steps := items_at(body, "output", "steps")):
        yield "routing_confidence", dig(steps[0], "score"), 1
    elif action == "build_context":
        assembly = body.get("output")
        if (token_budget := _count_at(assembly, "budget", "total") - _count_at(assembly, "budget", "reserved")) > 0:
            used = sum(_count_at(assembly, "used", layer) for layer in ("instruction", "knowledge", "memory"))
            yield "budget_use", used / token_budget, 1
            yield "cache_hits", _count_at(assembly, "cache_hits") > 0, 1


def _count_at(value: Any, *path: str) -> int:
    found = dig(value, *path)
    return found if isinstance(found, int) and 0 <= found < 2**31 else 0
