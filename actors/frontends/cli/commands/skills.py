"""Listing, planning, running and teaching skills."""

from typing import Any

import msgspec

from mnemobus.actors.frontends.cli.chat.confirmation import typed_line
from mnemobus.actors.frontends.cli.chat.single_turn import OneTurn
from mnemobus.actors.frontends.cli.input_files import json_lines
from mnemobus.actors.frontends.cli.invocation import Invocation
from mnemobus.actors.frontends.cli.output import NO_MATCH, Result, table
from mnemobus.actors.frontends.cli.parser import Options
from mnemobus.actors.interactive.layer import check_text, local_zone, working_directory
from mnemobus.actors.lib.text.display import local_time, notice, one_line
from mnemobus.bus import Bus, InputError, MnemobusError, NotFoundError
from mnemobus.bus.errors import did_you_mean
from mnemobus.schemas.plans import (
    OUTPUT_OF,
    PLANNING_SECONDS,
    TEXT_OF,
    ListRoutings,
    Plan,
    PlanSkills,
    RateRouting,
    TeachSkill,
)
from mnemobus.schemas.skills import ListSkills, Parameter, RemoveSkill

_SHOWN_EXAMPLES = 8


async def list_skills(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        catalogue = await bus.ask(ListSkills(), timeout=PLANNING_SECONDS)
    for problem in catalogue.problems:
        notice(f"warning: {problem}")
    fields = ("name", "description", "effects", "source")
    skills = [{name: getattr(info, name) for name in fields} for info in catalogue.skills]
    rows = ((one_line(info.name), info.effects, one_line(info.description, 100)) for info in catalogue.skills)
    return Result({"skills": skills, "problems": catalogue.problems}, table(("NAME", "EFFECTS", "DESCRIPTION"), rows))


async def show(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        catalogue = await bus.ask(ListSkills(name=invocation.options.name), timeout=PLANNING_SECONDS)
    [info] = catalogue.skills
    repeats = "safe to repeat" if info.repeatable else "never repeated"
    lines = [
        f"{info.name}: {info.description}",
        f"Effects: {info.effects}; {repeats}. Returns {info.output}. From {info.source}.",
    ]
    if info.parameters:
        lines += ["", table(("PARAMETER", "TYPE", "DEFAULT", ""), map(_parameter_row, info.parameters))]
    if info.examples:
        sample = info.examples[:: len(info.examples) // _SHOWN_EXAMPLES + 1]
        lines += ["", "Examples:", *(f"  {one_line(example)}" for example in sample)]
    if catalogue.links:
        lines += ["", "Chains:"]
        for link in catalogue.links:
            lines.append(f"  {link.source} → {link.target} (worked {link.worked}, failed {link.failed})")
    return Result({**msgspec.to_builtins(info), "skills": [info], "links": catalogue.links}, "\n".join(lines))


async def remove(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        await bus.ask(RemoveSkill(name=invocation.options.name))
    return Result({"removed": invocation.options.name}, "Removed.")


def _parameter_row(parameter: Parameter) -> tuple[str, ...]:
    kind = " | ".join(map(str, parameter.choices)) or parameter.type_name + " list" * parameter.many
    default = "required" if parameter.required else parameter.hint.new_name or _describe_value(parameter.default)
    return parameter.name, kind, default, parameter.hint.description


def _describe_value(value: Any) -> str:
    if isinstance(value, list) and value:
        return ", ".join(map(_describe_value, value))
    if isinstance(value, dict) and (step := value.get(OUTPUT_OF) or value.get(TEXT_OF)):
        return f"← step {step}"
    if isinstance(value, dict) and value.keys() == {"start", "end"}:
        return " to ".join(dict.fromkeys(map(str, value.values())))
    return one_line(msgspec.json.encode(value).decode())


def _describe_plan(plan: Plan) -> str:
    lines = []
    for number, step in enumerate(plan.steps, 1):
        lines.append(f"{number}. {step.skill} ({step.score:.2f})")
        lines += [f"     {name}: {_describe_value(value)}" for name, value in step.arguments.items()]
    if plan.question:
        lines.append(f"It would ask: {plan.question.text}")
    elif not plan.steps:
        lines.append(f"Nothing would run. {plan.reason}")
    candidates = ", ".join(f"{candidate.skill} ({candidate.score:.2f})" for candidate in plan.candidates)
    return "\n".join([*lines, f"Candidates: {candidates}"])


async def _chain(bus: Bus, options: Options, text: str) -> Result:
    session = options.session
    if options.resume and not session:
        async with OneTurn(bus, options) as client:
            session = await client.memory.latest_session(bus.project)
    request = PlanSkills(text=text, working_directory=working_directory(), time_zone=local_zone())
    plan = await bus.ask(request, session=session, timeout=PLANNING_SECONDS)
    return Result(plan, _describe_plan(plan), 0 if plan.steps else NO_MATCH, plan.notice or "")


async def chain(invocation: Invocation) -> Result:
    return await invocation.run_on_texts("request", _chain)


async def _do(bus: Bus, options: Options, text: str) -> Result:
    if options.dry_run:
        planned = await _chain(bus, options, text)
        data = msgspec.to_builtins(planned.data)
        steps = [{**step, "ok": None, "output": None} for step in data["steps"]]
        return Result({**data, "turn": None, "steps": steps, "files": []}, planned.text, planned.status, planned.note)
    async with OneTurn(bus, options) as client:
        await client.find_session()
        while True:
            result = await client.result_of(client.send(text, skills_only=True))
            if result.data.get("status") != "asked":
                return result
            if not client.is_attended:
                note = "Answer with `mnemobus skill do --continue ANSWER`."
                return Result(result.data, result.text, result.status, note)
            notice(result.text)
            if not (text := await typed_line("> ")):
                return Result(status=NO_MATCH, note="Nothing was run.")


async def do(invocation: Invocation) -> Result:
    return await invocation.run_on_texts("request", _do)


async def teach(invocation: Invocation) -> Result:
    lessons = {place: _lesson(place, line) for place, line in json_lines(invocation.options.file)}
    async with invocation.bus() as bus:
        names = [info.name for info in (await bus.ask(ListSkills(), timeout=PLANNING_SECONDS)).skills]
        for place, lesson in lessons.items():
            if unknown := next((name for name in lesson.steps if name not in names), None):
                hint = did_you_mean(unknown, names)
                raise InputError(f"{place}: no skill is named {unknown!r}.{hint} Nothing was taught.")
        added = sum([await bus.ask(lesson) for lesson in lessons.values()])
    text = f"Learnt {added:,} of {len(lessons):,} requests." + " The rest were known." * (added < len(lessons))
    return Result({"added": added, "skipped": len(lessons) - added}, text)


def _lesson(place: str, line: object) -> TeachSkill:
    if isinstance(line, MnemobusError):
        raise line
    try:
        lesson = msgspec.convert(line, TeachSkill)
    except msgspec.ValidationError as error:
        raise InputError(
            f"""{place}: {error}. Write each line as {{"text": "...", "steps": ["NAME"]}}. Nothing was taught."""
        ) from error
    check_text(lesson.text, f"text in {place}")
    return msgspec.structs.replace(lesson, steps=tuple(map(str.strip, lesson.steps)))


async def feedback(invocation: Invocation) -> Result:
    options = invocation.options
    async with invocation.bus() as bus:
        turn = options.turn
        if turn == "last":
            latest = await bus.ask(ListRoutings(limit=1))
            if not latest:
                raise NotFoundError("Nothing has been routed yet. Run `mnemobus skill do` first.")
            turn = latest[0].turn
        rating = RateRouting(turn=turn, good=options.verdict == "good", should_be=tuple(options.should_be or ()))
        steps = await bus.ask(rating)
    return Result({"turn": turn, "steps": steps}, f"From now on that request runs {' then '.join(steps) or 'nothing'}.")


async def history(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        routings = await bus.ask(ListRoutings(limit=invocation.options.n))
    rows = []
    for routing in routings:
        steps = " → ".join(f"{step.skill} ({step.score:.2f})" for step in routing.plan.steps) or None
        request = one_line(routing.text, 50)
        rows.append((routing.turn, local_time(routing.time), routing.outcome, routing.feedback, steps, request))
    text = table(("TURN", "TIME", "OUTCOME", "FEEDBACK", "STEPS", "REQUEST"), rows) if routings else ""
    return Result({"routings": routings}, text, note="" if routings else "Nothing has been routed yet.")
