"""Turns hourly sums into the monitor's figures."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

from mnemobus.schemas.graph import Measure, Point, Stats

_MEASURES: dict[str, tuple[str, Literal["share", "ms", "tokens"]]] = {
    "success_rate": ("Success rate", "share"),
    "feedback": ("Good feedback", "share"),
    "latency": ("Latency of a turn", "ms"),
    "tokens": ("Tokens in a turn", "tokens"),
    "retrieval_relevance": ("Retrieval relevance", "share"),
    "routing_confidence": ("Routing confidence", "share"),
    "cache_hits": ("Context cache hits", "share"),
    "prompt_cache_hits": ("Provider cache hits", "share"),
    "budget_use": ("Use of the prompt's budget", "share"),
}
_FULL, _EMPTY = 0.95, 0.3
_MOST_HOURLY = 72


def stats_from(sums: Iterable[tuple[int, str, float, int]], first_hour: int, last_hour: int) -> Stats:
    """Each sum is an hour since 1970, a measure's name, a total and a count."""
    sums = list(sums)
    step = 1 if last_hour - min((row[0] for row in sums), default=last_hour) < _MOST_HOURLY else 24
    buckets: defaultdict[str, dict[int, tuple[float, int]]] = defaultdict(dict)
    for hour, name, total, count in sums:
        earlier = buckets[name].get(hour - hour % step, (0.0, 0))
        buckets[name][hour - hour % step] = earlier[0] + total, earlier[1] + count
    measures = {}
    for name, (label, unit) in _MEASURES.items():
        series = tuple(
            Point(time=_moment(hour), mean=total / count, count=count)
            for hour, (total, count) in sorted(buckets[name].items())
        )
        count = sum(point.count for point in series)
        mean = round(sum(point.mean * point.count for point in series) / count, 4) if count else None
        measures[name] = Measure(name=name, label=label, unit=unit, mean=mean, count=count, series=series)
    warnings = _warnings(measures["budget_use"].mean)
    return Stats(since=_moment(first_hour), step_hours=step, measures=tuple(measures.values()), warnings=warnings)


def _warnings(use: float | None) -> tuple[str, ...]:
    if use is None or _EMPTY <= use <= _FULL:
        return ()
    advice = (
        "so material is being left out. Raise model.context_tokens, or lower the presets' top_k"
        if use > _FULL
        else "so there is room for more. Add knowledge, or raise the presets' top_k and window"
    )
    return (f"Prompts use {use:.0%} of their budget on average, {advice}.",)


def _moment(hour: int) -> datetime:
    return datetime.fromtimestamp(hour * 3600, UTC)
