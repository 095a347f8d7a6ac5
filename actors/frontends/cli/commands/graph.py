"""The decision graph."""

import os
from collections.abc import Sequence
from typing import Any

import msgspec

from mnemobus.actors.client.diagrams import as_dot, as_mermaid
from mnemobus.actors.client.explanation import describe_turn, prompts_of
from mnemobus.actors.frontends.cli.importers.agent_runs import read_runs
from mnemobus.actors.frontends.cli.invocation import Invocation
from mnemobus.actors.frontends.cli.output import NO_MATCH, Result, hanging, table
from mnemobus.actors.lib.text.display import local_time, one_line
from mnemobus.bus import NotFoundError
from mnemobus.schemas.graph import (
    ExplainTurn,
    Explanation,
    FindUses,
    ImportRuns,
    ListFailures,
    ListPatterns,
    ListSessions,
    ListTurns,
    Measure,
    PromotePattern,
    SentPrompt,
    ShowStats,
    TurnSummary,
)

_BARS = "▁▂▃▄▅▆▇█"
_SHOWN_POINTS = 30


async def explain(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        explanation = await bus.ask(ExplainTurn(turn=invocation.options.turn))
        prompts = await prompts_of(bus, explanation) if invocation.options.prompt else None
    if prompts is None:
        return _drawn(invocation, [explanation], {"turn": explanation.turn})
    result = _drawn(invocation, [explanation], {"turn": explanation.turn, "prompts": prompts})
    texts = [
        _describe_prompt(each, number) for number, each in enumerate(prompts, 1) if invocation.options.format == "text"
    ]
    return Result(
        result.data,
        "\n\n".join([result.text, *texts]),
        note="" if prompts else "No language model was asked in this turn.",
    )


async def chain(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        session = invocation.options.session or next(
            (each.session for each in await bus.ask(ListSessions(limit=1))), ""
        )
        turns: list[TurnSummary] = []
        while page := await bus.ask(ListTurns(session=session, limit=500, before=turns[-1].id if turns else None)):
            turns += page
        if not turns:
            raise NotFoundError(
                f"Nothing is recorded for the session {session!r}. `mnemobus conversation list` shows sessions."
            )
        explanations = [await bus.ask(ExplainTurn(turn=each.id)) for each in reversed(turns)]
    return _drawn(invocation, explanations, {"session": session})


def _drawn(invocation: Invocation, explanations: Sequence[Explanation], data: dict[str, Any]) -> Result:
    options, nodes = invocation.options, [node for each in explanations for node in each.nodes]
    options.json |= options.format == "json"
    if draw := {"mermaid": as_mermaid, "dot": as_dot}.get(options.format):
        source = draw(nodes)
        return Result({**data, "nodes": nodes, options.format: source}, source)
    return Result({**data, "nodes": nodes}, "\n\n".join(map(describe_turn, explanations)))


def _describe_prompt(prompt: SentPrompt, number: int) -> str:
    lines = [f"Prompt {number}, {'exactly as sent' if prompt.exact else 'rebuilt; it failed, or is partly forgotten'}"]
    for message in [*({"role": "system", "content": each["text"]} for each in prompt.system or ()), *prompt.messages]:
        parts = [value for name, value in message.items() if name != "role" and value]
        texts = [each if isinstance(each, str) else msgspec.json.encode(each).decode() for each in parts]
        lines += [f"── {message['role']}", *(hanging("   ", text) for text in texts)]
    names = [each.get("function", each).get("name", "") for each in prompt.tools]
    return "\n".join(lines + ["── tools", f"   {', '.join(names)}"] * bool(names))


async def uses(invocation: Invocation) -> Result:
    item, limit = invocation.options.item, invocation.options.n
    async with invocation.bus() as bus:
        turns = await bus.ask(FindUses(item=item, limit=limit)) or await bus.ask(
            FindUses(item=os.path.realpath(item), limit=limit)
        )
    if not turns:
        return Result({"turns": turns}, status=NO_MATCH, note="No recorded turn relied on that.")
    rows = ((each.id, local_time(each.time), each.use, one_line(each.text, 70)) for each in turns)
    return Result({"turns": turns}, table(("TURN", "TIME", "USE", "MESSAGE"), rows))


async def failures(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        patterns = await bus.ask(ListFailures(limit=invocation.options.n))
    texts = (
        f"{each.count}× {one_line(each.action)} ({each.type}): {each.error}\n"
        f"   last: {one_line(each.examples[0].error, 200)} ({each.examples[0].turn or each.examples[0].id})\n"
        f"   → {one_line(each.suggestion, 400)}"
        for each in patterns
    )
    return Result({"patterns": patterns}, "\n\n".join(texts), note="" if patterns else "No failure is recorded.")


async def patterns(invocation: Invocation) -> Result:
    options = invocation.options
    async with invocation.bus() as bus:
        found = await bus.ask(
            ListPatterns(min_support=options.min_support, limit=options.n or (1000 if options.json else 20))
        )
    if not found.patterns:
        return Result(found, note=f"No chain recurs in {options.min_support} successful runs yet.")
    rows = (
        (each.id, each.support, f"{each.success_rate:.0%}", one_line(" → ".join(each.steps), 200))
        for each in found.patterns
    )
    note = "There are more; -n shows them. " * found.truncated + "`mnemobus graph promote ID` makes one a skill."
    return Result(found, table(("ID", "RUNS", "SUCCESS", "STEPS"), rows), note=note)


async def promote(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        info = await bus.ask(PromotePattern(pattern_id=invocation.options.id, name=invocation.options.name))
    text = f"{info.name} now runs {' → '.join(info.steps)}. `mnemobus skill show {info.name}` has its parameters."
    return Result({**msgspec.to_builtins(info), "skill": info.name}, text)


async def import_file(invocation: Invocation) -> Result:
    batches = read_runs(invocation.options.file, invocation.settings.bus.max_event_bytes)
    async with invocation.bus() as bus:
        added = sum([await bus.ask(ImportRuns(runs=batch)) for batch in batches])
    runs = [run for batch in batches for run in batch]
    unjudged = sum(run.success is None for run in runs)
    note = f'Runs with no "success", which are not mined for patterns: {unjudged:,}.' if unjudged else ""
    return Result(
        {"added": added, "skipped": len(runs) - added},
        f"Added {added:,}; skipped {len(runs) - added:,} that were held already.",
        note=note,
    )


async def stats(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        found = await bus.ask(ShowStats(days=invocation.options.days))
    rows = ((each.label, _mean(each), f"{each.count:,}", _trend(each)) for each in found.measures)
    text = table(("MEASURE", "MEAN", "SAMPLES", "BY HOUR" if found.step_hours == 1 else "BY DAY"), rows)
    return Result(found, text + "".join(f"\nwarning: {warning}" for warning in found.warnings))


def _mean(measure: Measure) -> str | None:
    if measure.mean is None:
        return None
    return f"{measure.mean:.0%}" if measure.unit == "share" else f"{measure.mean:,.0f} {measure.unit}"


def _trend(measure: Measure) -> str:
    means = [max(point.mean, 0) for point in measure.series[-_SHOWN_POINTS:]]
    top = max([1, *means])
    return "".join(_BARS[round(mean / top * (len(_BARS) - 1))] for mean in means)
