"""The graph recorder's handlers."""

import math
from collections.abc import AsyncIterator, Sequence

from msgspec.structs import replace

from mnemobus.actors.graph import sql
from mnemobus.actors.graph.traces import traces_among
from mnemobus.actors.graph.tree import build_tree
from mnemobus.actors.store.actor import StoreActor
from mnemobus.actors.store.database import GroupWriter
from mnemobus.bus import NotFoundError, on
from mnemobus.schemas.base import RawEvent
from mnemobus.schemas.graph import ExplainTurn, Explanation, FindTraces


class GraphRecorder(StoreActor[RawEvent]):
    """Listens to every durable event, so nothing waits for it and nobody has to tell it anything."""

    name = "graph"
    concurrency = 256
    migrations = sql.MIGRATIONS
    row_type = RawEvent

    async def setup(self) -> None:
        await super().setup()
        self._writer: GroupWriter[RawEvent] = GroupWriter(lambda events: sql.add(self.db, events))

    @on("*", signals=False)
    async def record(self, event: RawEvent) -> None:
        if event.topic == "import_messages":
            # Memory holds these. A second copy would double the cost of an import and explain nothing.
            event = replace(event, body={"count": len(event.body.get("past_messages", ()))})
        await self._writer.add(event)

    @on
    async def explain(self, query: ExplainTurn) -> Explanation:
        user = self.envelope.user
        await self.bus.caught_up(self.name)
        turn = query.turn or await sql.latest_turn(self.db, user, self.envelope.session)
        if turn is None:
            raise NotFoundError("There is no turn to explain yet. Send a message first.")
        nodes = build_tree(await sql.tree_of(self.db, user, turn))
        if not nodes:
            raise NotFoundError(f"No turn or event has the id {turn!r}. Leave it out to explain the last turn.")
        return Explanation(turn=nodes[0].turn or turn, nodes=tuple(nodes))

    @on(timeout=math.inf)
    async def find_traces(self, query: FindTraces) -> tuple[str, ...]:
        await self.bus.caught_up(self.name)
        forgotten, traces = set(query.selection.ids), list[str]()
        async for events in self.export_rows(self.envelope.user):
            traces += traces_among(events, query.selection, forgotten)
        return tuple(traces)

    async def erase(self, user: str, ids: Sequence[str]) -> int:
        return await sql.erase(self.db, user, ids)

    def export_rows(self, user: str) -> AsyncIterator[Sequence[RawEvent]]:
        return self.pages(sql.page, user)

    async def import_rows(self, user: str, rows: Sequence[RawEvent]) -> int:
        return await sql.add(self.db, [replace(row, envelope=replace(row.envelope, user=user)) for row in rows])
