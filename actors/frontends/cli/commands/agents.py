"""Agents' contexts, and handing a task to a sub-agent."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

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
    header = ("ID", "AGENT", "SESSION", "PARENT", "TOKENS", "UPDATED")
    text = table(header, map(_context_row, contexts)) if contexts else ""
    fields = ("id", "agent", "session", "parent", "working_directory", "metadata")
    data = [{name: getattr(context, name) for name in fields} for context in contexts]
    return Result({"contexts": data}, text, note="" if contexts else "There are no contexts yet.")


def _context_row(context: AgentContext) -> tuple[object, ...]:
    tokens, updated = context.metadata.token_count, local_time(context.metadata.updated)
    return context.id, one_line(context.agent), context.session, context.parent, tokens, updated


async def show(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        context = await bus.ask(ShowContext(context_id=invocation.options.id))
    return Result(context, "\n".join(_describe_context(context)))


def _describe_context(context: AgentContext) -> Iterator[str]:
    meta = context.metadata
    yield f"{context.id}: {one_line(context.agent)}, {meta.token_count:,} tokens, updated {local_time(meta.updated)}"
    facts = {
        "Parent": context.parent and context.inheritance and f"{context.parent} ({context.inheritance.mode})",
        "Folder": context.working_directory,
        "System prompt": context.system_prompt,
        "Environment": ", ".join(context.environment),
        "Tags": ", ".join(meta.tags),
        "Compressed": meta.compression and _describe_compression(meta.compression),
        "Summary": " … ".join(line.text for line in context.summary),
    }
    yield from (f"{label}: {one_line(value, 600)}" for label, value in facts.items() if value)
    for file in context.files:
        yield f"File: {one_line(file.path, 300)} ({file.original_size:,} bytes{', cut short' * file.truncated})"
    for result in context.tool_results:
        outcome = result.content if result.success else f"failed: {result.error}"
        yield f"Call: {one_line(result.tool)} → {one_line(outcome)}"
    yield describe_records(context.history)


def _describe_compression(report: Compressed) -> str:
    counts = f"{report.messages} messages, {report.files} files and {report.tool_results} tool results"
    return f"{report.tokens_before:,} to {report.tokens_after:,} tokens ({report.ratio:.0%}); {counts} were summarised"


async def compress(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        report = await bus.ask(CompressContext(context_id=invocation.options.id))
    return Result(report, _describe_compression(report))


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
            for unknown in (pattern for pattern in patterns if not any(is_among(name, (pattern,)) for name in names)):
                hint = did_you_mean(unknown, names)
                raise InputError(f"No skill matches {unknown!r}.{hint} `mnemobus skill list` shows them.")
        isolation = Isolation(
            allowed_tools=(tuple(options.allow),) if options.allow else (),
            denied_tools=tuple(options.deny or ()),
            expires=options.expires and time.time() + options.expires,
            root=options.dir and os.path.realpath(options.dir),
        )
        limit_names = ("max_messages", "max_files", "max_tool_results", "target_tokens")
        limits = {name: getattr(options, name) for name in limit_names}
        excluded: dict[str, Any] = {name.replace("-", "_"): False for name in options.without or ()}
        inheritance = Inheritance(mode=options.inherit, **limits, **excluded, isolation=isolation)
        async with OneTurn(bus, options) as client:
            await client.find_session()
            if options.session and not await client.history(1):
                notice(f"The session {options.session!r} is new, so it has no conversation to inherit.")
            return await client.result_of(client.send(text, delegation=inheritance))

    return await invocation.run_on_texts("task", one)
