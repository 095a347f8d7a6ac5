"""`memory forget`: preview, ask, erase."""

import sys

from mnemobus.actors.client.erasure import erase, plan_erasure
from mnemobus.actors.frontends.cli.chat.confirmation import confirmed
from mnemobus.actors.frontends.cli.commands.memory import describe_record
from mnemobus.actors.frontends.cli.invocation import Invocation
from mnemobus.actors.frontends.cli.output import APPROVAL_NEEDED, NO_MATCH, Result
from mnemobus.actors.interactive.layer import check_text
from mnemobus.actors.lib.text.display import notice
from mnemobus.bus import InputError
from mnemobus.schemas.data import Selection
from mnemobus.schemas.memory import ForgetPlan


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
        erasure = await plan_erasure(bus, selection)
        plan, traces = erasure.records, erasure.traces
        for warning in erasure.warnings:
            notice(f"warning: {warning}")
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
        await erase(bus, erasure)
        for warning in set((await bus.admin.report()).warnings).difference(bus.admin.warnings):
            notice(f"warning: {warning}")
    return Result({**data, "forgotten": plan.count, "records": []}, f"Forgot {_amount(plan, len(traces))}.")


def _amount(plan: ForgetPlan, events: int) -> str:
    others = f" and {events:,} other item{'s' * (events != 1)}" if events else ""
    return f"{plan.count:,} record{'s' * (plan.count != 1)}{others}"


def _preview(plan: ForgetPlan, events: int) -> str:
    lines = [describe_record(record) for record in plan.preview]
    lines += [f"… and {plan.count - len(plan.preview):,} more"] * (plan.count > len(plan.preview))
    return "\n".join([*lines, f"This erases {_amount(plan, events)}, with every copy and every reply made from them."])
