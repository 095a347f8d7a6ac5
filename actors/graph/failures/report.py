"""A user's most frequent failures, each with examples and a suggestion."""

from collections.abc import Collection
from datetime import UTC, datetime

from mnemobus.actors.graph import queries
from mnemobus.actors.graph.facts import error_in, failure_kind
from mnemobus.actors.graph.failures.suggestions import suggest
from mnemobus.actors.lib.store.database.base import Connection
from mnemobus.actors.lib.text.display import one_line
from mnemobus.schemas.graph import FailureExample, FailurePattern

_SAMPLED_FAILURES = 20
_EXAMPLES = 3


async def failure_patterns(
    db: Connection, user: str, actions: Collection[str] | None, limit: int
) -> list[FailurePattern]:
    patterns = []
    for action, failure, count in await queries.failure_counts(db, user, actions, limit):
        node_type, events = await queries.latest_failures(db, user, action, failure, _SAMPLED_FAILURES)
        if not events:
            continue
        kind = failure_kind(events[0]) or ""
        cases = await queries.calls_after(db, user, [event.envelope.id for event in events])
        suggestion, is_learnt = suggest(action, kind, cases)
        examples = tuple(
            FailureExample(
                id=event.envelope.answers or event.envelope.id,
                turn=event.envelope.turn,
                time=event.envelope.time or datetime.now(UTC),
                error=one_line(error_in(event) or "", 400),
            )
            for event in events[:_EXAMPLES]
        )
        patterns.append(
            FailurePattern(
                type=node_type,
                action=action,
                error=kind,
                count=count,
                suggestion=suggestion,
                learnt=is_learnt,
                examples=examples,
            )
        )
    return patterns
