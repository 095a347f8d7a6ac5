"""Puts our hooks and our MCP server into a coding agent's settings, or takes them out, and leaves the rest as it is."""

import copy
import json
import re
import shlex
import stat
from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import tomlkit

from mnemobus.actors.frontends.hooks.clients import Client
from mnemobus.actors.lib.text.loose_json import dig, items_at
from mnemobus.bus import ConfigError, StorageError
from mnemobus.bus.files import replacing

SERVER = "mnemobus"
Document = MutableMapping[str, Any]


@dataclass(frozen=True)
class Command:
    program: Sequence[str]
    flags: Sequence[str]

    def words(self, *subcommand: str) -> list[str]:
        return [*self.program, *subcommand, *self.flags]


@dataclass(frozen=True)
class Change:
    path: Path
    before: str
    after: str
    """Empty if nothing is left in the file, which then goes."""


def plan_changes(client: Client, command: Command | None) -> list[Change]:
    """Return a change for each file that differs. With no command, ours are taken out."""
    edits: dict[Path, list[Callable[[Document], None]]] = {}
    for name, edit in ((client.hooks_file, _edit_hooks), (client.mcp_file, _edit_servers)):
        edits.setdefault(Path.home() / name, []).append(partial(edit, client, command))
    changes = []
    for path, own in edits.items():
        before, document = _read(path)
        original = copy.deepcopy(document)
        try:
            for change in own:
                change(document)
        except (TypeError, AttributeError):
            raise ConfigError(
                f"{path} has its hooks or its MCP servers in a form that {client.title} does not use. "
                "Correct it, and run this again. Nothing was changed."
            ) from None
        if document != original:
            changes.append(Change(path, before, _written(document, before)))
    return changes


def apply(change: Change) -> None:
    # Through a link, as into a repository of dotfiles.
    target = change.path.resolve()
    try:
        if not change.after and not change.path.is_symlink():
            target.unlink()
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o600
        with replacing(target, mode) as file:
            file.write((change.after or "{}\n" * (change.path.suffix == ".json")).encode())
        target.chmod(mode)
    except OSError as error:
        raise StorageError(f"Cannot write {change.path}: {error.strerror}. Check its permissions.") from error


def hook_commands(client: Client) -> dict[str, list[str]]:
    """Return the words of our hook for each event that has one. Raises ConfigError for a file that does not parse."""
    document = _read(Path.home() / client.hooks_file)[1]
    return {
        event: shlex.split(hook["command"])
        for event in client.events
        for group in items_at(document, "hooks", event)
        for hook in (group, *items_at(group, "hooks"))
        if _is_ours(client, hook)
    }


def is_mentioned(client: Client) -> bool:
    """Tell whether its settings seem to have a hook of ours, whether or not they parse."""
    try:
        return f" hook {client.name} --home ".encode() in (Path.home() / client.hooks_file).read_bytes()
    except OSError:
        return False


def has_hooks_disabled(client: Client) -> bool:
    document = _read(Path.home() / client.hooks_file)[1]
    return dig(document, "disableAllHooks") is True or dig(document, "hooksConfig", "enabled") is False


def has_server(client: Client) -> bool:
    return dig(_read(Path.home() / client.mcp_file)[1], _servers_key(client), SERVER) is not None


def _read(path: Path) -> tuple[str, Document]:
    try:
        text = path.read_bytes().decode() if path.exists() else ""
        content = text.removeprefix("\ufeff")
        document = tomlkit.parse(content) if path.suffix == ".toml" else json.loads(content.strip() or "{}")
        if not isinstance(document, dict):
            raise ValueError("it is not an object")
    except (OSError, ValueError, RecursionError) as error:
        raise ConfigError(
            f"Cannot read {path}: {error}. Correct it, and run this again. Nothing was changed."
        ) from None
    return text, document


def _written(document: Document, before: str) -> str:
    """In the file's own indentation and line ends."""
    if not document.keys() - {"version"} and not isinstance(document, tomlkit.TOMLDocument):
        return ""
    if isinstance(document, tomlkit.TOMLDocument):
        text = tomlkit.dumps(document).replace("\r\n", "\n").rstrip("\n")
    else:
        indent = re.search(r'^([ \t]+)"', before, re.MULTILINE)
        text = json.dumps(document, indent=indent[1] if indent else 2, ensure_ascii=False)
        text = text.encode(errors="backslashreplace").decode()
    text += "\n" * (bool(text) and (not before.strip() or before.endswith("\n")))
    return "\ufeff" * before.startswith("\ufeff") + text.replace("\n", "\r\n" if "\r\n" in before else "\n")


def _is_ours(client: Client, hook: Any) -> bool:
    return re.search(rf" hook {client.name} --home \S.* --user \S", str(dig(hook, "command"))) is not None


def _edit_hooks(client: Client, command: Command | None, document: Document) -> None:
    if command and client.is_flat:
        document.setdefault("version", 1)
    had_hooks, hooks = bool(document.get("hooks")), document.get("hooks") or {}
    for event in client.events:
        groups = hooks.get(event, [])
        holders = [groups] if client.is_flat else [items_at(group, "hooks") for group in groups]
        ours = [(holder, hook) for holder in holders for hook in holder if _is_ours(client, hook)]
        line = shlex.join(command.words("hook", client.name)) if command else ""
        if command and ours:
            # In its place, with whatever else the person has set on it.
            ours.pop(0)[1]["command"] = line
        elif command:
            hook = {"command": line, "timeout": client.timeout}
            groups.append(hook if client.is_flat else {"hooks": [{"type": "command", **hook}]})
            hooks[event] = groups
        for holder, hook in ours:
            holder.remove(hook)
            groups[:] = [group for group in groups if holder or dig(group, "hooks") is not holder]
        if ours and not groups:
            del hooks[event]
    if hooks:
        document["hooks"] = hooks
    elif had_hooks:
        del document["hooks"]


def _servers_key(client: Client) -> str:
    return "mcp_servers" if client.mcp_file.endswith(".toml") else "mcpServers"


def _edit_servers(client: Client, command: Command | None, document: Document) -> None:
    key = _servers_key(client)
    if command:
        program, *arguments = command.words("mcp")
        if key not in document:
            document[key] = {SERVER: {"command": program, "args": arguments}}
        elif SERVER not in document[key]:
            document[key][SERVER] = {"command": program, "args": arguments}
        else:
            document[key][SERVER].update({"command": program, "args": arguments})
    elif dig(document, key, SERVER) is not None:
        del document[key][SERVER]
        if not document[key]:
            del document[key]
