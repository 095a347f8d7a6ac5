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

    first = next((each for each in run.messages if each.get("role") == "user"), {})
    asked, said = add("user_message", None, content=text_of(first.get("content"))), ""
    for number, message in enumerate(run.messages):
        role, text = message.get("role"), text_of(message.get("content"))
        if role == "user" and message is not first:
            asked = add("decision", run.id, action="user", input=text)
        elif role == "assistant":
            calls, said = list(_calls(run, number)), text or said
            step = add(
                "decision", asked, action="assistant", type="planning" if calls else "reasoning", output=text or None
            )
            for call in calls:
                add("decision", step, **call)
    if run.success is not None:
        add("agent_reply", run.id, content=said, agent=IMPORTED, status="answered" if run.success else "failed")
    return events


def _calls(run: Run, number: int) -> Iterator[dict[str, Any]]:
    """Ids repeat within real transcripts, so a result is looked for only before the next reply."""
    message, results = run.messages[number], []
    for later in (run.messages[place] for place in range(number + 1, len(run.messages))):
        if later.get("role") == "assistant":
            break
        results += [later] * (later.get("role") in ("tool", "function"))
    older = [{"function": message["function_call"]}] if message.get("function_call") else []
    for call in items_at(message, "tool_calls") or older:
        result = next((each for each in results if each.get("tool_call_id") in (dig(call, "id"), None)), None)
        made = {
            "action": str(dig(call, "function", "name") or "unnamed"),
            "input": parsed(dig(call, "function", "arguments")),
        }
        if result is None:
            yield {**made, "type": "planning", "reason": "The transcript has no result for this call."}
            continue
        results.remove(result)
        content = result.get("content")
        text = text_of(content)
        yield {
            **made,
            "type": "tool_call",
            **({"error": text} if text.startswith("Error") else {"output": text or content}),
        }
