"""Has one tool call carried out, asking a person first where the skills actor says so."""

import math
import time
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from mnemobus.actors.agent import sql
from mnemobus.actors.lib.store.database.base import Database
from mnemobus.bus import Bus
from mnemobus.bus.ids import derived_id
from mnemobus.schemas.approvals import Approval, ApprovalRequested
from mnemobus.schemas.base import Envelope
from mnemobus.schemas.conversation import Mode, SkillRun
from mnemobus.schemas.graph import Decision
from mnemobus.schemas.model import ToolCall
from mnemobus.schemas.skills import Grant, RunSkill
from mnemobus.schemas.thinking import Situation

_GRANT_SECONDS = 86_400.0
"""A step that a crash left waiting for longer than this is no longer what anyone expects to happen."""


class AwaitingApproval(Exception):
    """The turn waits for a person. Its handler ends, and the answer resumes it by replay."""


class ApprovalWithdrawn(Exception):
    """The question was taken back, so the turn is over."""


class ToolCaller:
    def __init__(self, bus: Bus, db: Database, envelope: Envelope, mode: Mode) -> None:
        self._bus = bus
        self._db = db
        self._envelope = envelope
        self._mode = mode

    async def call(
        self, call: ToolCall, step: str, sources: tuple[str, ...], situation: Situation, environment: dict[str, str]
    ) -> SkillRun:
        """The model's own mistakes come back as the result, for it to correct."""
        try:
            arguments = msgspec.json.decode(call.arguments.strip() or "{}", type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError) as error:
            problem = f"The arguments do not fit the schema: {error}. Give one JSON object."
            mistake = Decision(action=call.tool, type="tool_call", input=call.arguments, error=problem, sources=sources)
            await self._bus.publish(mistake, step=step)
            return SkillRun(skill=call.tool, arguments={}, status="failed", error=problem, sources=sources)
        rights = situation.isolation
        grant = Grant(
            root=rights.root,
            mode=self._mode,
            also_allowed=rights.allowed_tools,
            denied=rights.denied_tools,
            scope=situation.context_id,
            max_calls=rights.max_tool_results,
            max_files=rights.max_files,
            expires=min(time.time() + _GRANT_SECONDS, rights.expires or math.inf),
        )
        command = RunSkill(
            skill=call.tool,
            arguments=arguments,
            grant=grant,
            working_directory=situation.working_directory,
            time_zone=situation.time_zone,
            environment=environment,
            sources=sources,
        )
        run = await self._bus.ask(command, step=step)
        # More than once for a promoted skill's steps, or if a path has come to lead elsewhere since it was approved.
        while run.status == "needs_approval":
            step = derived_id(self._envelope.id, step, "approval")
            if not await self.is_approved(step, run.pending or run):
                why = f"The user did not approve {f'its step {run.pending.skill}' if run.pending else 'it'}."
                return replace(run, status="denied", error=why, seal=None)
            approved = replace(command, arguments=run.arguments, grant=replace(grant, approval=run.seal))
            run = await self._bus.ask(approved, step=step)
        return run

    async def is_approved(self, approval_id: str, run: SkillRun) -> bool:
        envelope = self._envelope
        requested = Approval(
            id=approval_id,
            turn=envelope.turn or envelope.id,
            session=envelope.session,
            skill=run.skill,
            arguments=run.arguments,
            reason=run.error or "",
            time=datetime.now(UTC),
            sources=run.sources,
        )
        await sql.add_approvals(self._db, envelope.user, [requested])
        approval = await sql.approval(self._db, envelope.user, approval_id)
        if approval is None or approval.state == "withdrawn":
            raise ApprovalWithdrawn
        await self._bus.publish(ApprovalRequested(approval=requested), event_id=approval_id)
        if approval.state == "waiting":
            raise AwaitingApproval
        return approval.state == "approved"
