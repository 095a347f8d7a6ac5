"""Agents' contexts, and handing a task to a sub-agent."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from mnemobus.actors.frontends.cli.chat.single_turn import OneTurn
from mnemobus.actors.frontends.cli.chat.transcript import describe_records
from mnemobus.actors.frontends.cli.invocation import Invocation
from mnemobus.actors.frontends.cli.output import Result, table
from mnemobus.actors.frontends.cli.parser import Options
from mnemobus.actors.lib.text.display import local_time, notice, one_line
from mnemobus.bus import Bus, InputError
from mnemobus.bus.errors import did_you_mean
from mnemobus.schemas.agents import AgentContext, CompressContext, Compressed, DeleteContext, ListContexts, ShowContext
from mnemobus.schemas.inheritance import Inheritance, Isolation, is_among
from mnemobus.schemas.skills import ListSkills
from mnemobus.schemas.thinking import DELEGATE


async def list_contexts(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        contexts = await bus.ask(ListContexts(limit=invocation.options.n))
    rows = (
        (
            each.id,
            one_line(each.agent),
            each.session,
            each.parent,
            each.metadata.token_count,
            local_time(each.metadata.updated),
        )
        for each in contexts
    )
    text = table(("ID", "AGENT", "SESSION", "PARENT", "TOKENS", "UPDATED"), rows) if contexts else ""
    fields = ("id", "agent", "session", "parent", "working_directory", "metadata")
    data = [{name: getattr(each, name) for name in fields} for each in contexts]
    return Result({"contexts": data}, text, note="" if contexts else "There are no contexts yet.")


async def show(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        context = await bus.ask(ShowContext(context_id=invocation.options.id))
    return Result(context, "\n".join(_described(context)))


def _described(context: AgentContext) -> Iterator[str]:
    meta = context.metadata
    yield f"{context.id}: {one_line(context.agent)}, {meta.token_count:,} tokens, updated {local_time(meta.updated)}"
    facts = {
        "Parent": context.parent and context.inheritance and f"{context.parent} ({context.inheritance.mode})",
        "Folder": context.working_directory,
        "System prompt": context.system_prompt,
        "Environment": ", ".join(context.environment),
        "Tags": ", ".join(meta.tags),
        "Compressed": meta.compression and _shrinking(meta.compression),
        "Summary": " … ".join(line.text for line in context.summary),
    }
    yield from (f"{label}: {one_line(value, 600)}" for label, value in facts.items() if value)
    for file in context.files:
        yield f"File: {one_line(file.path, 300)} ({file.original_size:,} bytes{', cut short' * file.truncated})"
    for result in context.tool_results:
        yield (
            f"Call: {one_line(result.tool)} → "
            f"{one_line(result.content if result.success else f'failed: {result.error}')}"
        )
    yield describe_records(context.history)


def _shrinking(report: Compressed) -> str:
    went = f"{report.messages} messages, {report.files} files and {report.tool_results} tool results"
    return f"{report.tokens_before:,} to {report.tokens_after:,} tokens ({report.ratio:.0%}); {went} were summarised"


async def compress(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        report = await bus.ask(CompressContext(context_id=invocation.options.id))
    return Result(report, _shrinking(report))


async def delete(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        await bus.ask(DeleteContext(context_id=invocation.options.id))
    return Result({"id": invocation.options.id}, "Deleted. Memory and history are as they were.")


async def delegate(invocation: Invocation) -> Result:
    async def one(bus: Bus, options: Options, text: str) -> Result:
        if options.dir and not Path(options.dir).is_dir():
            raise InputError(f"--dir is {options.dir}, which is not a folder. Check the path.")
        if patterns := [*(options.allow or ()), *(options.deny or ())]:
            names = [DELEGATE.name, *(info.name for info in (await bus.ask(ListSkills())).skills)]
            for unknown in (each for each in patterns if not any(is_among(name, (each,)) for name in names)):
                raise InputError(
                    f"No skill matches {unknown!r}.{did_you_mean(unknown, names)} `mnemobus skill list` shows them."
                )
        isolation = Isolation(
            allowed_tools=(tuple(options.allow),) if options.allow else (),
            denied_tools=tuple(options.deny or ()),
            expires=options.expires and time.time() + options.expires,
            root=options.dir and os.path.realpath(options.dir),
        )
        how = Inheritance(
            mode=options.inherit,
            **{
                name: getattr(options, name)
                for name in ("max_messages", "max_files", "max_tool_results", "target_tokens")
            },
            **{name.replace("-", "_"): False for name in options.without or ()},
            isolation=isolation,
        )
        async with OneTurn(bus, options) as client:
            await client.find_session()
            if options.session and not await client.history(1):
                notice(f"The session {options.session!r} is new, so it has no conversation to inherit.")
            return await client.result_of(client.send(text, delegation=how))

    return await invocation.each_text("task", one)
