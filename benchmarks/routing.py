"""Routing and chains through `skill chain`, beside semantic-router on the same embedding model."""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import anyio

from benchmarks import routing_data
from benchmarks.harness import hardware
from benchmarks.routing_data import Case, RoutingSet
from mnemobus.bus import connect
from mnemobus.schemas import EmbedQueries, PlanSkills
from tests.support.installation import as_lines, installation

Outcome = tuple[list[str], list[str]]
"""The skills that would run, and the best five."""
_TIMED, _IN_A_ROW = 300, 30


def ours(data: RoutingSet, rival: Callable[[str], object] | None = None) -> tuple[list[Outcome], list[float]]:
    with tempfile.TemporaryDirectory() as folder:
        own = {"skills__paths": f'["{data.write_manifest(Path(folder) / "skills.toml")}"]', "skills__builtin": "false"}
        with installation(**(own if data.skills else {})) as made:
            if data.lessons:
                made.json(
                    "skill",
                    "teach",
                    "-",
                    stdin=as_lines({"text": text, "steps": steps} for text, steps in data.lessons),
                )
            plans = made.batch("skill", "chain", lines=[text for text, _ in data.cases])
            medians = anyio.run(_medians_ms, made.home, data.cases, rival) if rival else []
    return [
        ([step["skill"] for step in plan["steps"]], [candidate["skill"] for candidate in plan["candidates"]])
        for plan in plans
    ], medians


async def _medians_ms(home: Path, cases: Sequence[Case], rival: Callable[[str], object]) -> list[float]:
    """Our plan, the rival's route and our vector take turns, since the machine's speed drifts."""

    async def route(text: str) -> None:
        rival(text)

    texts = [text for text, _ in cases]
    async with connect(home) as bus:
        # The embedder remembers its latest texts, so the vectors are of other requests.
        sides = [
            (lambda text: bus.ask(PlanSkills(text=text)), texts, []),
            (route, texts, []),
            (lambda text: bus.ask(EmbedQueries(texts=(text,))), texts[_TIMED:], []),
        ]
        for first in range(0, _TIMED, _IN_A_ROW):
            for work, own, times in sides:
                for text in own[first : first + _IN_A_ROW]:
                    start = time.perf_counter()
                    await work(text)
                    times.append(time.perf_counter() - start)
    return [statistics.median(times) * 1000 for _, _, times in sides]


def peer(data: RoutingSet) -> tuple[list[Outcome], Callable[[str], object]]:
    """It decides with its defaults and a threshold of 0.5, and ranks by each route's nearest utterance."""
    from semantic_router import IndexedRouter, Route
    from semantic_router.encoders import DenseEncoder

    from mnemobus.actors.embedder.actor import Embedder
    from mnemobus.schemas.settings import EmbeddingSettings

    model = Embedder.load(EmbeddingSettings())

    class SameModel(DenseEncoder):
        def __call__(self, docs: list[Any]) -> list[list[float]]:
            return model.embed(docs).tolist()

    routes = [Route(name=name, utterances=[text, *examples]) for name, (text, examples) in data.skills.items()]
    deciding = IndexedRouter(SameModel(name="same"), routes, confidence_threshold=0.5)
    ranking = IndexedRouter(SameModel(name="same"), routes, top_k=60, aggregation="max", confidence_threshold=0.0)
    outcomes = []
    for text, _ in data.cases:
        chosen = deciding(text).name
        best = ranking(text, limit=5)
        outcomes.append(
            ([chosen] if chosen else [], [route.name for route in (best if isinstance(best, list) else [best])])
        )
    return outcomes, deciding


def _f1(wanted: list[str], got: list[str]) -> float:
    return 2 * len(set(wanted) & set(got)) / (len(set(wanted)) + len(set(got)))


MEASURES: dict[str, tuple[Callable[[list[str]], bool], Callable[[list[str], Outcome], float]]] = {
    "right skill first": (bool, lambda wanted, got: got[1][:1] == wanted),
    "right skill in five": (bool, lambda wanted, got: wanted[0] in got[1]),
    "right skill runs": (lambda wanted: len(wanted) == 1, lambda wanted, got: got[0] == wanted),
    "nothing runs": (lambda wanted: not wanted, lambda _, got: not got[0]),
    "F1 of the skills": (bool, lambda wanted, got: _f1(wanted, got[0])),
    "exact chain": (lambda wanted: len(wanted) > 1, lambda wanted, got: got[0] == wanted),
}
SETS: dict[str, tuple[Callable[[], RoutingSet], tuple[str, ...], bool]] = {
    "clinc": (routing_data.clinc, ("right skill first", "right skill runs", "nothing runs"), True),
    "smp": (routing_data.smp, ("right skill first",), True),
    "toole": (routing_data.toole, ("right skill in five",), True),
    "ultratool": (routing_data.ultratool, ("F1 of the skills", "exact chain"), False),
    "tuning": (lambda: routing_data.built_in("tuning"), ("exact chain", "right skill runs", "nothing runs"), False),
    "held-out": (lambda: routing_data.built_in("held-out"), ("exact chain", "right skill runs", "nothing runs"), False),
}


def measured(measure: str, cases: Sequence[Case], outcomes: Sequence[Outcome]) -> float:
    applies, score = MEASURES[measure]
    return statistics.mean(
        float(score(wanted, got)) for (_, wanted), got in zip(cases, outcomes, strict=True) if applies(wanted)
    )


def main() -> None:
    print(f"{hardware()}\n\n| Set | Measure | mnemobus | semantic-router |\n| --- | --- | --- | --- |")
    for name in sys.argv[1:] or SETS:
        load, measures, has_peer = SETS[name]
        data = load()
        theirs, rival = peer(data) if has_peer else ([], None)
        own, medians = ours(data, rival)
        for measure in measures:
            figures = [f"{measured(measure, data.cases, outcomes):.3f}" for outcomes in (own, theirs) if outcomes]
            print(f"| {name} | {measure} | {' | '.join([*figures, ''][:2])} |", flush=True)
        if has_peer:
            planned, routed, embedded = medians
            print(f"| {name} | median ms among {len(data.skills)} | {planned:.1f} | {routed:.1f} |")
            print(f"| {name} | median ms for the embedder's vector alone | {embedded:.1f} | |", flush=True)


if __name__ == "__main__":
    main()
