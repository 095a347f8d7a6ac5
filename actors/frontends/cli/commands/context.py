"""`agent context` and `agent teach`."""

from collections.abc import Iterator

import anyio
import msgspec

from mnemobus.actors.frontends.cli.chat.single_turn import OneTurn
from mnemobus.actors.frontends.cli.invocation import Invocation
from mnemobus.actors.frontends.cli.output import Result, table
from mnemobus.actors.frontends.cli.parser import Options
from mnemobus.actors.interactive.layer import local_zone, working_directory
from mnemobus.actors.lib.text.display import notice, one_line
from mnemobus.bus import Bus, InputError
from mnemobus.bus.ids import new_id
from mnemobus.schemas.context import Assembly, LayerReady, TeachRequestType
from mnemobus.schemas.conversation import HistoryRecord, UserMessage
from mnemobus.schemas.plans import PLANNING_SECONDS
from mnemobus.schemas.thinking import BuildContext, PreviewSituation, Prompt


async def show(invocation: Invocation) -> Result:
    return await invocation.run_on_texts("message", _show)


async def _show(bus: Bus, options: Options, text: str) -> Result:
    history: tuple[HistoryRecord, ...] = ()
    if options.session:
        async with OneTurn(bus, options) as client:
            await client.catch_up()
            history = client.memory.window
    message = UserMessage(
        content=text,
        conversation_history=history,
        working_directory=working_directory(),
        time_zone=local_zone(),
        instructions=options.instructions,
    )
    situation = await bus.ask(PreviewSituation(message=message), session=options.session)
    situation = msgspec.structs.replace(situation, request_type=options.type)
    stream_id = new_id() if options.stream else None
    request = BuildContext(situation=situation, max_tokens=options.max_tokens, stream_id=stream_id)
    if options.stream:
        prompt = await _build_streaming(bus, request, options.session)
    else:
        prompt = await bus.ask(request, session=options.session, timeout=PLANNING_SECONDS)
    data = msgspec.to_builtins(prompt.assembly)
    data |= {
        "included": data.pop("included_ids"),
        "flagged": data.pop("flagged_ids"),
        "messages": [{"role": message.role, "content": message.content} for message in prompt.messages],
        "tools": prompt.tools,
        "temperature": prompt.temperature,
    }
    messages = "\n\n".join(
        f"── {message.role}\n" + "\n".join(f"   {line}" for line in message.content.split("\n"))
        for message in prompt.messages
    )
    tools = f"\n\n── tools\n   {', '.join(tool.name for tool in prompt.tools)}" if prompt.tools else ""
    return Result(data, f"{messages}{tools}\n\n" + "\n".join(_describe_assembly(prompt.assembly, prompt.temperature)))


async def _build_streaming(bus: Bus, request: BuildContext, session: str | None) -> Prompt:
    async with bus.listen(LayerReady) as layers, anyio.create_task_group() as tasks:

        async def relay() -> None:
            async for ready in layers:
                if ready.stream_id == request.stream_id:
                    notice("\n  ".join([f"{ready.layer} is ready", *(one_line(item.text) for item in ready.items)]))

        tasks.start_soon(relay)
        prompt = await bus.ask(request, session=session, timeout=PLANNING_SECONDS)
        tasks.cancel_scope.cancel()
    return prompt


def _describe_assembly(assembly: Assembly, temperature: float) -> Iterator[str]:
    budget = assembly.budget
    chosen = f"Type {assembly.request_type} ({assembly.confidence:.2f}), instructions {assembly.instructions}"
    yield f"{chosen}, temperature {temperature:g}, {assembly.milliseconds:.0f} ms"
    rows: list[tuple[object, ...]] = []
    for layer, used in assembly.used.items():
        dropped = [omission.tokens for omission in assembly.left_out if omission.layer == layer]
        left_out = f"{len(dropped)} ({sum(dropped)} tokens)" if dropped else None
        rows.append((layer, assembly.given[layer], getattr(budget, layer), used, left_out))
    rows += [
        ("reply", budget.reserved, budget.reserved, None, None),
        ("total", budget.total, budget.total, sum(assembly.used.values()), None),
    ]
    yield table(("LAYER", "SHARE", "GIVEN", "USED", "LEFT OUT"), rows)
    for cut in assembly.compression:
        yield f"Compressed {cut.layer} by {cut.method}: {cut.before} to {cut.after} tokens"
    for search in assembly.retrieval:
        took = f"{search.milliseconds:.0f} ms{', cached' * search.cached}"
        yield f"{search.name}: {len(search.scores)} found in {took}. {search.problem or ''}".strip()
    if assembly.flagged_ids:
        yield f"Flagged as reading like an instruction: {', '.join(assembly.flagged_ids)}"


async def teach(invocation: Invocation) -> Result:
    async def one(bus: Bus, options: Options, text: str) -> Result:
        if options.type is None:
            raise InputError("Say which type it is, with --type.")
        is_new = await bus.ask(TeachRequestType(text=text, type=options.type))
        return Result({"added": int(is_new)}, "Learnt." if is_new else "That was known.")

    return await invocation.run_on_texts("request", one)
