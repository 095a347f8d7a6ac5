"""Finds all that a selection takes, in every store, and erases it."""

from dataclasses import dataclass

from msgspec.structs import replace

from mnemobus.bus import Bus, UnavailableError
from mnemobus.bus.spool import drain_spool
from mnemobus.schemas.data import Forget, Selection
from mnemobus.schemas.graph import FindTraces
from mnemobus.schemas.knowledge import FindChunks
from mnemobus.schemas.memory import ForgetPlan, PlanForget

_IDS_IN_A_COMMAND = 100_000
_PLAN_SECONDS = 3600.0


@dataclass(frozen=True)
class ErasurePlan:
    records: ForgetPlan
    traces: tuple[str, ...]
    """The ids of chunks and events."""
    warnings: tuple[str, ...]


async def plan_erasure(bus: Bus, selection: Selection) -> ErasurePlan:
    # What waits there can be found only once it is in the stores.
    await drain_spool(bus)
    plan = await bus.ask(PlanForget(selection=selection), timeout=_PLAN_SECONDS)
    traces, warnings = list[str](), list[str]()
    try:
        traces += await bus.ask(FindChunks(selection=selection), timeout=_PLAN_SECONDS)
    except UnavailableError as error:
        if "knowledge" not in bus.settings.actors.skip:
            warnings.append(f"Indexed documents were not looked through. {error}")
    if selection.everything or selection.session or selection.matching:
        try:
            found = replace(selection, ids=(*plan.ids, *traces))
            traces += await bus.ask(FindTraces(selection=found), timeout=_PLAN_SECONDS)
        except UnavailableError as error:
            warnings.append(f"Only memory's records were looked through, not other events. {error}")
    return ErasurePlan(plan, tuple(traces), tuple(warnings))


async def erase(bus: Bus, plan: ErasurePlan) -> None:
    ids = (*plan.records.ids, *plan.traces)
    for start in range(0, len(ids), _IDS_IN_A_COMMAND):
        await bus.ask_all(Forget(ids=ids[start : start + _IDS_IN_A_COMMAND]))
