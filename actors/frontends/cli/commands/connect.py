"""`connect` and `brief`."""

import os
import shutil
import sys
from difflib import unified_diff
from pathlib import Path

from mnemobus.actors.frontends.cli.chat.confirmation import confirmed
from mnemobus.actors.frontends.cli.commands.imports import import_path
from mnemobus.actors.frontends.cli.invocation import Invocation
from mnemobus.actors.frontends.cli.output import Result, table
from mnemobus.actors.frontends.hooks.clients import CLIENTS, Client
from mnemobus.actors.frontends.hooks.connections import (
    Change,
    Command,
    apply,
    has_hooks_disabled,
    has_server,
    hook_commands,
    plan_changes,
)
from mnemobus.actors.lib.text.display import notice
from mnemobus.bus import ConfigError, InputError
from mnemobus.schemas.capture import BRIEFING_CHARACTERS, BuildSupply


async def connect(invocation: Invocation) -> Result:
    options = invocation.options
    if options.client is None:
        if options.remove:
            raise InputError(f"Name the client to remove, one of {', '.join(CLIENTS)}.")
        return _found_clients()
    client = CLIENTS[options.client]
    changes = plan_changes(client, None if options.remove else _own_command(invocation))
    files = [str(Path.home() / name) for name in dict.fromkeys((client.hooks_file, client.mcp_file))]
    data = {"client": client.name, "files": files, "changed": [str(change.path) for change in changes]}
    if options.dry_run:
        diff = "\n".join(map(_diff_of, changes))
        return Result({**data, "diff": diff}, diff or "Nothing would change.", note="Nothing was written.")
    for change in changes:
        apply(change)
    changed = "".join(f"\n  changed {change.path}" for change in changes)
    if options.remove:
        return Result(data, f"{client.title} is disconnected. What was captured stays in memory.{changed}")
    if not changes:
        return Result(data, f"{client.title} is connected already.")
    done = f"{client.title} is connected.{changed}\n{client.next_step}"
    past = Path.home() / client.transcripts if client.transcripts else None
    if past is None or not any(past.rglob("*.json*")):
        return Result({**data, "next_step": client.next_step}, done)
    if options.json or not sys.stdin.isatty():
        return Result(
            {**data, "next_step": client.next_step}, f"{done}\nFor its past sessions: mnemobus memory import {past}"
        )
    notice(done)
    return (
        await import_path(invocation, str(past))
        if await confirmed(f"Import its past sessions from {past}?")
        else Result()
    )


def _own_command(invocation: Invocation) -> Command:
    """A hook runs with the client's PATH and folder, so every path is a full one."""
    started, options = Path(sys.argv[0]).absolute(), invocation.options
    installed = Path(sys.executable).with_name("mnemobus")
    program = (
        [sys.executable, str(started)]
        if started.name == "run.py"
        else [str(started if started.name == "mnemobus" else installed)]
    )
    flags = ["--home", str(invocation.home.path), "--user", options.user]
    return Command(program, [*flags, "--config", str(options.config.resolve())] if options.config else flags)


def _diff_of(change: Change) -> str:
    """With no lines around the change, which may hold another server's keys."""
    lines = change.before.splitlines(), change.after.splitlines()
    return "\n".join(unified_diff(*lines, str(change.path), str(change.path), n=0, lineterm=""))


def _found_clients() -> Result:
    found = []
    for client in CLIENTS.values():
        if (Path.home() / client.hooks_file).parent.is_dir() or shutil.which(client.name):
            try:
                state = "connected" if check_connection(client) else "not connected"
            except ConfigError as error:
                state = str(error)
            found.append(
                {"client": client.name, "title": client.title, "connected": state == "connected", "state": state}
            )
    rows = ((row["client"], row["title"], row["state"]) for row in found)
    note = "Connect one with `mnemobus connect CLIENT`." if found else f"None of {', '.join(CLIENTS)} was found."
    return Result({"clients": found}, table(("CLIENT", "NAME", "STATE"), rows) if found else "", note=note)


def check_connection(client: Client) -> list[str]:
    """Return its hook's command, which is empty if it is not connected. Raises ConfigError if that is broken."""
    hooks = hook_commands(client)
    if not hooks:
        return []
    words, fix = next(iter(hooks.values())), f"Run `mnemobus connect {client.name}` again."
    if missing := [f"{event} hook" for event in client.events if event not in hooks] + ["MCP server"] * (
        not has_server(client)
    ):
        raise ConfigError(f"{client.title} lacks our {' and '.join(missing)}. {fix}")
    if has_hooks_disabled(client):
        raise ConfigError(f"{Path.home() / client.hooks_file} turns all hooks off. Turn them on there.")
    for command in hooks.values():
        program = command[: command.index("hook")]
        if not (os.access(program[0], os.X_OK) and Path(program[-1]).exists()):
            raise ConfigError(f"{client.title}'s hooks run {program[-1]}, which is gone. {fix}")
    return words


async def brief(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        supply = await bus.ask(BuildSupply(briefing=True, max_characters=BRIEFING_CHARACTERS))
    note = "" if supply.text else "There are no rules, preferences, to-dos or earlier sessions for this project yet."
    return Result({"text": supply.text, "included": [offer.id for offer in supply.kept]}, supply.text, note=note)
