"""The agent's handlers."""

import math
from collections.abc import AsyncIterator, Sequence

import anyio
from msgspec.structs import replace

from mnemobus.actors.agent import sql
from mnemobus.actors.agent.calling import Caller, Parked, Withdrawn
from mnemobus.actors.agent.turn import Turn
from mnemobus.actors.store.actor import StoreActor
from mnemobus.bus import InputError, MnemobusError, NotFoundError, StorageError, logs, on
from mnemobus.bus.errors import describe
from mnemobus.bus.ids import derived_id
from mnemobus.schemas.approvals import AnswerApproval, Approval, ApprovalAnswered, ApprovalState, ListApprovals
from mnemobus.schemas.conversation import MAX_MESSAGE_BYTES, AgentReply, CancelTurn, UserMessage
from mnemobus.schemas.operations import DeadLetter

_WITHDRAWN = "The step that waited for approval was withdrawn, and did not run."


class Agent(StoreActor[Approval]):
    concurrency = 128
    migrations = sql.MIGRATIONS
    row_type = Approval

    @on(timeout=math.inf)
    async def take_turn(self, message: UserMessage) -> None:
        envelope = self.envelope
        for approval in await sql.waiting(self.db, envelope.user):
            if envelope.session and approval.session == envelope.session and approval.turn != envelope.turn:
                await self._withdraw(approval)
        await self._take(message)

    @on(timeout=math.inf)
    async def resume(self, event: ApprovalAnswered) -> None:
        if (turn := self.envelope.turn) and event.state != "withdrawn":
            async with self.bus.replaying(turn, UserMessage) as message:
                await self._take(message)

    @on
    async def answer(self, command: AnswerApproval) -> Approval:
        envelope = self.envelope
        approval = await self._settle_approval(
            command.approval_id,
            "approved" if command.approve else "denied",
            f"{envelope.user}, through {envelope.source}",
        )
        if approval is None:
            raise NotFoundError(
                f"No step has the id {command.approval_id!r}. `mnemobus approvals` shows those that wait."
            )
        return approval

    @on
    async def list_approvals(self, query: ListApprovals) -> tuple[Approval, ...]:
        return tuple(each for each in await sql.waiting(self.db, self.envelope.user) if query.turn in (None, each.turn))

    @on
    async def cancel(self, event: CancelTurn) -> None:
        # The first reply wins. Whoever is working on the turn sees it end, and stops.
        if self.envelope.turn:
            await self.publish(AgentReply(content="Cancelled.", agent=self._name, status="cancelled"))
            for approval in await self.list_approvals(ListApprovals(turn=self.envelope.turn)):
                await self._settle_approval(approval.id, "withdrawn", "cancelling")

    @on
    async def close_abandoned_turn(self, letter: DeadLetter) -> None:
        if letter.actor == self.name and self.envelope.turn and letter.topic in ("user_message", "approval_answered"):
            error = MnemobusError(f"The agent could not take this message: {letter.error}")
            await self.publish(self._failure(error))

    async def erase(self, user: str, ids: Sequence[str]) -> int:
        for approval in await sql.waiting(self.db, user):
            if sql.is_forgotten(approval, set(ids)):
                reply = AgentReply(content=_WITHDRAWN, agent=self._name, status="cancelled")
                await self.bus.publish(reply, session=approval.session, turn=approval.turn)
        return await sql.erase(self.db, user, ids)

    def export_rows(self, user: str) -> AsyncIterator[Sequence[Approval]]:
        return self.pages(sql.page, user)

    async def import_rows(self, user: str, rows: Sequence[Approval]) -> int:
        # Its turn stayed in the other home's journal, so nothing here could resume it.
        return await sql.add_approvals(
            self.db, user, [replace(each, state="withdrawn") if each.state == "waiting" else each for each in rows]
        )

    async def _settle_approval(self, approval_id: str, state: ApprovalState, by: str) -> Approval | None:
        approval = await sql.settle(self.db, self.envelope.user, approval_id, state)
        if approval is not None and approval.state == state:
            answered = ApprovalAnswered(approval_id=approval.id, skill=approval.skill, state=state, by=by)
            await self.bus.publish(
                answered, event_id=derived_id(approval.id, "answered"), session=approval.session, turn=approval.turn
            )
        return approval

    async def _withdraw(self, approval: Approval) -> None:
        # The reply goes first: after a crash between the two, only an approval that still waits is found again.
        async with self.bus.replaying(approval.turn, UserMessage) as message:
            await self._take(message, may_wait=False)
            await self._settle_approval(approval.id, "withdrawn", "a new message")

    async def _take(self, message: UserMessage, may_wait: bool = True) -> None:
        turn = Turn(self.bus, Caller(self.bus, self.db, self.envelope, message), message)
        async with self.bus.until_end_of(self.envelope.turn):
            try:
                # A turn that was cancelled while it waited stops here, having sent nothing.
                await anyio.lowlevel.checkpoint()
                reply = await self._answer(turn, message)
            except (Parked, Withdrawn) as stop:
                if may_wait and isinstance(stop, Parked):
                    return
                reply = AgentReply(content=_WITHDRAWN, agent=self._name, status="cancelled")
            except StorageError:
                raise
            except Exception as error:
                logs.error("turn failed", error)
                reply = self._failure(error if isinstance(error, MnemobusError) else MnemobusError(describe(error)))
            logs.info("turn finished", status=reply.status)
            await self.publish(replace(reply, runs=tuple(turn.runs)))

    def _failure(self, error: MnemobusError) -> AgentReply:
        return AgentReply(content=str(error), agent=self._name, status="failed", error=error.as_failure())

    @property
    def _name(self) -> str:
        return self.bus.settings.agent.name

    async def _answer(self, turn: Turn, message: UserMessage) -> AgentReply:
        if not message.content.strip() or len(message.content.encode()) > MAX_MESSAGE_BYTES:
            raise InputError(f"A message must have some text, and at most {MAX_MESSAGE_BYTES:,} bytes of it.")
        seconds = self.bus.settings.agent.turn_timeout_seconds
        with anyio.move_on_after(seconds):
            thought = await turn.finish()
            return AgentReply(
                content=thought.content,
                agent=self._name,
                status=thought.status,
                format=thought.format,
                citations=thought.citations,
                error=thought.error,
                notice=thought.notice,
                candidates=thought.candidates,
                sources=thought.sources,
            )
        raise MnemobusError(f"The turn took over {seconds:g} s (agent.turn_timeout_seconds). See `mnemobus status`.")
