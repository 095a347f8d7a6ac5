"""A user's recurring chains of calls: listing them, telling memory of them, and making a recipe of one."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import anyio

from mnemobus.actors.graph import queries, sql
from mnemobus.actors.graph.patterns.miner import mine, places_of
from mnemobus.actors.graph.patterns.recipes import Recorded, learn_steps
from mnemobus.actors.graph.queries import Chain
from mnemobus.actors.lib.store.database.base import Database
from mnemobus.actors.lib.text.display import one_line
from mnemobus.bus import Bus, MnemobusError, NotFoundError
from mnemobus.bus.ids import derived_id
from mnemobus.schemas.base import RawEvent
from mnemobus.schemas.graph import ListPatterns, Pattern, Patterns
from mnemobus.schemas.memory import AddMemory
from mnemobus.schemas.skills import Recipe, RecipeExample

_NAMED_TURNS = 3
_REMEMBERED = 20
_LONGEST_REMEMBERED = 12
_SAMPLED_RUNS = 20
_REST = 20
"""Background mining rests this many times as long as it has worked."""


class PatternCatalogue:
    def __init__(self, bus: Bus, db: Database) -> None:
        self._bus = bus
        self._db = db
        self._active_users: set[str] = set()
        self._has_new_chains = anyio.Event()
        self._published: dict[str, set[str]] = {}

    async def patterns(self, user: str, wanted: ListPatterns) -> Patterns:
        return await anyio.to_thread.run_sync(_patterns_in, await queries.chains(self._db, user), wanted)

    def notice(self, user: str) -> None:
        """Say that one of the user's chains has ended."""
        self._active_users.add(user)
        self._has_new_chains.set()

    async def publish_to_memory(self) -> None:
        while True:
            await self._has_new_chains.wait()
            self._has_new_chains, users, began = anyio.Event(), self._active_users, anyio.current_time()
            self._active_users = set()
            for user in users:
                # Memory may be away, or skipped. The next chain tries again.
                with suppress(MnemobusError):
                    await self._bus.caught_up("graph")
                    await self._publish_patterns(user)
            await anyio.sleep(min(_REST * (anyio.current_time() - began), 60))

    async def _publish_patterns(self, user: str) -> None:
        published, self._published[user] = self._published.get(user, set()), set()
        for pattern in (await self.patterns(user, ListPatterns(limit=_REMEMBERED))).patterns:
            record_id = derived_id(user, pattern.id, *pattern.turns)
            if record_id not in published and len(pattern.steps) <= _LONGEST_REMEMBERED:
                requests = _requests(list((await sql.by_ids(self._db, user, pattern.turns)).values()))
                like = " or ".join(f"“{one_line(request.text, 160)}”" for request in requests[:2])
                command = AddMemory(
                    text=f"For requests like {like}, these steps have worked: {' → '.join(pattern.steps)}",
                    kind="pattern",
                    key=f"pattern.{pattern.id}",
                    sources=tuple(request.id for request in requests[:2]),
                )
                if requests:
                    await self._bus.publish(command, event_id=record_id, user=user)
            self._published[user].add(record_id)

    async def recipe(self, user: str, pattern_id: str, name: str | None) -> Recipe:
        chains = await queries.chains(self._db, user)
        # Whatever support it was listed with, it is among these.
        found = await anyio.to_thread.run_sync(_patterns_in, chains, ListPatterns(min_support=1, limit=5000))
        pattern = next((pattern for pattern in found.patterns if pattern.id == pattern_id), None)
        if pattern is None:
            raise NotFoundError(f"No pattern has the id {pattern_id!r}. `mnemobus graph patterns` lists them.")
        runs, roots, exact = [], [], []
        for chain, places in islice(_occurrences(pattern.steps, chains[::-1]), _SAMPLED_RUNS):
            worked = await queries.working_calls(self._db, user, chain.turn)
            events = await sql.by_ids(self._db, user, [chain.turn, *(worked[place] for place in places)])
            runs.append([_recorded(events[worked[place]]) for place in places])
            roots.append(root := events.get(chain.turn))
            # A run that did more than this is no example of asking for it.
            if root and len(chain.tools) == len(pattern.steps):
                exact.append(root)
        folders = [root.body.get("working_directory") if root else None for root in roots]
        steps = learn_steps(pattern.steps, runs, folders)
        return Recipe(
            name=name or re.sub(r"\s+", "-", "_".join(pattern.steps))[:100],
            pattern_id=pattern.id,
            steps=tuple(steps),
            examples=tuple(_requests(exact or [root for root in roots if root])),
            sources=pattern.turns[:1] if any(step.constants for step in steps) else (),
        )


def _patterns_in(chains: Sequence[Chain], wanted: ListPatterns) -> Patterns:
    good, bad = ([chain.tools for chain in chains if chain.is_successful == side] for side in (True, False))
    found, is_complete = mine(good, bad, wanted.min_support, wanted.limit)
    chains_with: dict[str, set[int]] = {}
    for number, chain in enumerate(chains):
        for tool in chain.tools if chain.is_successful else ():
            chains_with.setdefault(tool, set()).add(number)
    ordered = {tool: sorted(numbers) for tool, numbers in chains_with.items()}

    def earliest(steps: Sequence[str]) -> tuple[str, ...]:
        rarest, *others = sorted(set(steps), key=lambda tool: len(chains_with[tool]))
        likely = (chains[number] for number in ordered[rarest] if all(number in chains_with[tool] for tool in others))
        return tuple(islice((chain.turn for chain in likely if places_of(steps, chain.tools)), _NAMED_TURNS))

    patterns = tuple(
        Pattern(
            id=derived_id(*mined.steps)[:12],
            steps=mined.steps,
            support=mined.support,
            success_rate=round(mined.support / (mined.support + mined.unsuccessful), 3),
            turns=earliest(mined.steps),
        )
        for mined in found
    )
    return Patterns(patterns=patterns, runs=len(chains), truncated=not is_complete)


def _occurrences(steps: Sequence[str], chains: Sequence[Chain]) -> Iterator[tuple[Chain, list[int]]]:
    return ((chain, places) for chain in chains if chain.is_successful and (places := places_of(steps, chain.tools)))


def _requests(roots: Sequence[RawEvent]) -> list[RecipeExample]:
    by_text = {str(root.body.get("content") or "")[:1000]: root.envelope.id for root in roots}
    return [RecipeExample(id=turn, text=text) for text, turn in by_text.items() if text.strip()]


def _recorded(event: RawEvent) -> Recorded:
    body: dict[str, Any] = event.body
    if event.topic != "decision":
        return dict(body["value"])
    return {"arguments": body.get("input") if isinstance(body.get("input"), dict) else {}, "output": body.get("output")}
