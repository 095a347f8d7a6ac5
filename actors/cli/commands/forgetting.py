"""`memory forget`: preview, ask, erase."""

import sys

from msgspec.structs import replace

from mnemobus.actors.cli.asking import confirmed
from mnemobus.actors.cli.commands.memory import describe_record
from mnemobus.actors.cli.invocation import Invocation
from mnemobus.actors.cli.output import APPROVAL_NEEDED, NO_MATCH, Result, notice
from mnemobus.actors.interactive.layer import check_text
from mnemobus.bus import Bus, InputError, UnavailableError
from mnemobus.schemas.data import Forget, Selection
from mnemobus.schemas.graph import FindTraces
from mnemobus.schemas.knowledge import FindChunks
from mnemobus.schemas.memory import ForgetPlan, PlanForget

_IDS_IN_A_COMMAND = 100_000
_PLAN_SECONDS = 3600.0


async def forget(invocation: Invocation) -> Result:
    options = invocation.options
    selection = Selection(
        ids=tuple(options.ids), session=options.session, matching=options.matching, everything=options.all
    )
    if selection == Selection():
        raise InputError("Say what to forget: ids, --matching TEXT, --session S, or --all for everything of this user.")
    if options.matching is not None:
        check_text(options.matching, "text to match")
    async with invocation.bus() as bus:
        plan = await bus.ask(PlanForget(selection=selection), timeout=_PLAN_SECONDS)
        chunks = await _chunks(bus, selection)
        traces = (*chunks, *await _traces(bus, replace(selection, ids=(*plan.ids, *chunks))))
        data = {"forgotten": 0, "count": plan.count, "events": len(traces), "records": plan.preview}
        if not plan.count and not traces:
            return Result(data, status=NO_MATCH, note="Nothing matches, so nothing was forgotten.")
        if not options.yes:
            if options.json or not sys.stdin.isatty():
                message = "Nothing was forgotten yet. Add --yes to go ahead."
                refusal = {"error": {"code": "approval_needed", "message": message, "approvals": []}, "approvals": []}
                return Result({**refusal, **data}, _preview(plan, len(traces)), APPROVAL_NEEDED, message)
            notice(_preview(plan, len(traces)))
            if not await confirmed("Forget them for good?"):
                return Result(data, "Nothing was forgotten.")
        ids = (*plan.ids, *traces)
        for start in range(0, len(ids), _IDS_IN_A_COMMAND):
            await bus.ask_all(Forget(ids=ids[start : start + _IDS_IN_A_COMMAND]))
        for warning in set((await bus.admin.report()).warnings).difference(bus.admin.warnings):
            notice(f"warning: {warning}")
    return Result({**data, "forgotten": plan.count, "records": []}, f"Forgot {_amount(plan, len(traces))}.")


async def _chunks(bus: Bus, selection: Selection) -> tuple[str, ...]:
    try:
        return await bus.ask(FindChunks(selection=selection), timeout=_PLAN_SECONDS)
    except UnavailableError as error:
        if "knowledge" not in bus.settings.actors.skip:
            notice(f"warning: Indexed documents were not looked through. {error}")
        return ()


async def _traces(bus: Bus, selection: Selection) -> tuple[str, ...]:
    if not (selection.everything or selection.session or selection.matching):
        return ()
    try:
        return await bus.ask(FindTraces(selection=selection), timeout=_PLAN_SECONDS)
    except UnavailableError as error:
        notice(f"warning: Only memory's records were looked through, not other events. {error}")
        return ()


def _amount(plan: ForgetPlan, events: int) -> str:
    others = f" and {events:,} other item{'s' * (events != 1)}" if events else ""
    return f"{plan.count:,} record{'s' * (plan.count != 1)}{others}"


def _preview(plan: ForgetPlan, events: int) -> str:
    lines = [describe_record(record) for record in plan.preview]
    lines += [f"… and {plan.count - len(plan.preview):,} more"] * (plan.count > len(plan.preview))
    return "\n".join([*lines, f"This erases {_amount(plan, events)}, with every copy and every reply made from them."])
