"""A user's most frequent failures, each with examples and a suggestion."""

from collections.abc import Collection
from datetime import UTC, datetime

from mnemobus.actors.graph import queries
from mnemobus.actors.graph.facts import error_in, failure_kind
from mnemobus.actors.graph.failures.suggestions import suggest
from mnemobus.actors.lib.store.database.base import Connection
from mnemobus.actors.lib.text.display import one_line
from mnemobus.schemas.graph import FailureExample, FailurePattern

_STUDIED = 20
_EXAMPLES = 3


async def failure_patterns(
    db: Connection, user: str, actions: Collection[str] | None, limit: int
) -> list[FailurePattern]:
    patterns = []
    for action, failure, count in await queries.failure_counts(db, user, actions, limit):
        node_type, events = await queries.latest_failures(db, user, action, failure, _STUDIED)
        if not events:
            continue
        kind = failure_kind(events[0]) or ""
        suggestion, is_learnt = suggest(
            action, kind, await queries.aftermaths(db, user, [each.envelope.id for each in events])
        )
        examples = tuple(
            FailureExample(
                id=each.envelope.answers or each.envelope.id,
                turn=each.envelope.turn,
                time=each.envelope.time or datetime.now(UTC),
                error=one_line(error_in(each) or "", 400),
            )
            for each in events[:_EXAMPLES]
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
