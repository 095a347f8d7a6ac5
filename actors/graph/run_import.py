"""Turns another agent's transcript into the events of one turn."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from mnemobus.actors.graph.facts import IMPORTED
from mnemobus.actors.lib.text.loose_json import dig, items_at, parsed, text_of
from mnemobus.bus.ids import derived_id
from mnemobus.schemas.base import Envelope, RawEvent
from mnemobus.schemas.graph import Run


def events_of(run: Run, user: str, began: datetime) -> list[RawEvent]:
    """A transcript has no times, so its events follow `began` a microsecond apart."""
    events: list[RawEvent] = []

    def add(topic: str, cause: str | None, **body: Any) -> str:
        envelope = Envelope(
            id=derived_id(run.id, str(len(events))) if events else run.id,
            time=began + timedelta(microseconds=len(events)),
            source=IMPORTED,
            user=user,
            session=run.session,
            turn=run.id,
            cause=cause,
        )
        events.append(RawEvent(topic=topic, envelope=envelope, body=body))
        return envelope.id

    first = next((message for message in run.messages if message.get("role") == "user"), {})
    asked, last_reply = add("user_message", None, content=text_of(first.get("content"))), ""
    for number, message in enumerate(run.messages):
        role, text = message.get("role"), text_of(message.get("content"))
        if role == "user" and message is not first:
            asked = add("decision", run.id, action="user", input=text)
        elif role == "assistant":
            calls, last_reply = list(_calls(run, number)), text or last_reply
            kind = "planning" if calls else "reasoning"
            step = add("decision", asked, action="assistant", type=kind, output=text or None)
            for call in calls:
                add("decision", step, **call)
    if run.success is not None:
        add("agent_reply", run.id, content=last_reply, agent=IMPORTED, status="answered" if run.success else "failed")
    return events


def _calls(run: Run, number: int) -> Iterator[dict[str, Any]]:
    """Ids repeat within real transcripts, so a result is looked for only before the next reply."""
    message, results = run.messages[number], []
    for later in (run.messages[place] for place in range(number + 1, len(run.messages))):
        if later.get("role") == "assistant":
            break
        results += [later] * (later.get("role") in ("tool", "function"))
    legacy_calls = [{"function": message["function_call"]}] if message.get("function_call") else []
    for call in items_at(message, "tool_calls") or legacy_calls:
        result = next((reply for reply in results if reply.get("tool_call_id") in (dig(call, "id"), None)), None)
        function = dig(call, "function")
        fields = {"action": str(dig(function, "name") or "unnamed"), "input": parsed(dig(function, "arguments"))}
        if result is None:
            yield {**fields, "type": "planning", "reason": "The transcript has no result for this call."}
            continue
        results.remove(result)
        content = result.get("content")
        text = text_of(content)
        outcome = {"error": text} if text.startswith("Error") else {"output": text or content}
        yield {**fields, "type": "tool_call", **outcome}
