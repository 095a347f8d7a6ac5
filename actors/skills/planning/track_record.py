"""How a user's calls have gone. Each call is its turn, its skill and whether it worked, oldest first."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from mnemobus.actors.skills.planning.dependencies import LinkCounts
from mnemobus.schemas.skills import SkillInfo

_FAILURES_TOLERATED = 2
_FAILURES_AT_WORST = 5

Outcomes = Sequence[tuple[str, str, bool]]


def count_links(calls: Outcomes) -> LinkCounts:
    counts: dict[tuple[str, str], tuple[int, int]] = {}
    for (turn, source, _), (next_turn, target, is_ok) in pairwise(calls):
        if turn == next_turn:
            worked, failed = counts.get((source, target), (0, 0))
            counts[source, target] = worked + is_ok, failed + (not is_ok)
    return counts


def failure_penalties(calls: Outcomes, skills: Mapping[str, SkillInfo]) -> dict[str, float]:
    """Return, from 0 to 1, how steadily each skill has been failing. A promoted one fails as its worst step does."""
    streaks: dict[str, int] = {}
    for _, skill, is_ok in calls:
        streaks[skill] = 0 if is_ok else streaks.get(skill, 0) + 1
    own = {name: min(1.0, count / _FAILURES_AT_WORST) for name, count in streaks.items() if count > _FAILURES_TOLERATED}
    return {name: max(own.get(step, 0) for step in info.steps) for name, info in skills.items() if info.steps} | own
