"""Decides what a child gets of its parent's context, and what it may do."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from mnemobus.actors.agent.compression import compress_context, text_of
from mnemobus.actors.agent.sql import Item
from mnemobus.actors.lib.language.secrets import mask_json, mask_secrets
from mnemobus.actors.lib.project_files import is_secret
from mnemobus.actors.lib.text.terms import terms
from mnemobus.bus import InputError
from mnemobus.schemas.agents import AgentContext, CompressContext, ContextFile, ToolResult, Withheld
from mnemobus.schemas.inheritance import Inheritance, Isolation, is_among
from mnemobus.schemas.settings import PrivacySettings

N = TypeVar("N", int, float)

_SELECTED = {"history": 10, "files": 3, "tool_results": 5}
_LATEST_MESSAGES = 2


def narrow_rights(outer: Isolation, inner: Isolation) -> Isolation:
    """Return no more than both allow. Raises InputError for a folder outside the outer one."""

    def least(first: N | None, second: N | None) -> N | None:
        return min((limit for limit in (first, second) if limit is not None), default=None)

    root = inner.root and os.path.realpath(Path(outer.root or "/") / inner.root)
    if root and outer.root and not Path(root).is_relative_to(os.path.realpath(outer.root)):
        raise InputError(
            f"{inner.root} is outside {outer.root}, so a sub-agent cannot be given it. Name a folder inside."
        )
    return Isolation(
        max_tokens=least(outer.max_tokens, inner.max_tokens),
        max_files=least(outer.max_files, inner.max_files),
        max_tool_results=least(outer.max_tool_results, inner.max_tool_results),
        allowed_tools=tuple(dict.fromkeys((*outer.allowed_tools, *inner.allowed_tools))),
        denied_tools=tuple(dict.fromkeys((*outer.denied_tools, *inner.denied_tools))),
        expires=least(outer.expires, inner.expires),
        root=root or outer.root,
    )


def is_private(path: str, privacy: PrivacySettings) -> bool:
    patterns = filter(None, privacy.files)
    return is_secret(Path(path)) or any(Path(path).match(glob) or is_among(path, (glob,)) for glob in patterns)


def shares_conversation(inheritance: Inheritance) -> bool:
    """Memory holds the conversation too, so a child that is denied any of it is denied memory."""
    return inheritance.mode in ("full", "shallow") and inheritance.conversation and inheritance.max_messages is None


def inherit(
    parent: AgentContext, how: Inheritance, task: str, privacy: PrivacySettings
) -> tuple[AgentContext, list[Withheld]]:
    """Return the parent as the child may see it, and what was kept back."""
    withheld: list[Withheld] = []
    task_terms = set(terms(task))

    def select_items(kind: str, is_on: bool, cap: int | None) -> tuple[Any, ...]:
        kept: list[Item] = list(getattr(parent, kind))

        def keep(test: Callable[[int, Item], object], reason: str) -> None:
            passes = [test(number - len(kept), item) for number, item in enumerate(kept)]
            names = [_name_of(item) for item, is_kept in zip(kept, passes, strict=True) if not is_kept]
            names = [f"{len(names)} messages"] if kind == "history" and names else list(dict.fromkeys(names))
            withheld.extend(Withheld(kind=kind, name=name, reason=reason) for name in names)
            kept[:] = [item for item, is_kept in zip(kept, passes, strict=True) if is_kept]

        inherits = how.mode != "none"
        keep(lambda *_: is_on and inherits, "it is switched off" if inherits else "nothing is inherited")
        keep(lambda _, item: not (how.filtered and _is_listed(item, privacy)), "the privacy settings list it")
        if how.mode == "selective":
            cap = _SELECTED[kind] if cap is None else cap
            latest = _LATEST_MESSAGES * (kind == "history")
            keep(
                lambda back, item: (
                    back >= -latest or not task_terms or task_terms.intersection(terms(text_of(item)[:4000]))
                ),
                "it does not bear on the task",
            )
        keep(lambda back, _: cap is None or back >= -cap, f"only the latest {cap} are inherited")
        return tuple(_masked(item, privacy) if how.filtered else item for item in kept)

    def mask(text: str) -> str:
        return mask_secrets(text, privacy.patterns) if how.filtered else text

    inherits_anything = how.mode != "none"
    secret_keys = tuple(name.upper() for name in privacy.environment) if how.filtered else ()
    environment = {
        key: mask(value)
        for key, value in parent.environment.items()
        if inherits_anything and how.environment and not is_among(key.upper(), secret_keys)
    }
    why = "the privacy settings list it" if inherits_anything and how.environment else "it is switched off"
    withheld += [
        Withheld(kind="environment", name=key, reason=why) for key in parent.environment if key not in environment
    ]
    inherited = replace(
        parent,
        history=select_items("history", how.conversation, how.max_messages),
        files=select_items("files", how.files, how.max_files),
        tool_results=select_items("tool_results", how.tool_results, how.max_tool_results),
        summary=tuple(
            replace(line, text=mask(line.text))
            for line in parent.summary
            if shares_conversation(how) and line.speaker not in ("file", "tool")
        ),
        system_prompt=mask(parent.system_prompt) if inherits_anything else "",
        environment=environment,
        metadata=replace(parent.metadata, compression=None),
    )
    if how.target_tokens is not None:
        request = CompressContext(
            context_id="",
            target_tokens=how.target_tokens,
            keep_messages=len(inherited.history),
            keep_files=len(inherited.files),
            keep_tool_results=len(inherited.tool_results),
        )
        inherited, report = compress_context(inherited, request)
        summarised = {"history": report.messages, "files": report.files, "tool_results": report.tool_results}
        withheld += [
            Withheld(kind=kind, name=f"the oldest {count}", reason="they were summarised")
            for kind, count in summarised.items()
            if count
        ]
    return inherited, withheld


def _name_of(item: Item) -> str:
    return item.path if isinstance(item, ContextFile) else item.tool if isinstance(item, ToolResult) else item.id


def _is_listed(item: Item, privacy: PrivacySettings) -> bool:
    if isinstance(item, ToolResult):
        texts = [value for value in item.input.values() if isinstance(value, str)]
        paths = [text for text in texts if 0 < len(text) < 1000 and "\n" not in text]
        return is_among(item.tool, privacy.tools) or any(is_private(path, privacy) for path in paths)
    return isinstance(item, ContextFile) and is_private(item.path, privacy)


def _masked(item: Item, privacy: PrivacySettings) -> Item:
    item = replace(item, content=mask_secrets(item.content, privacy.patterns))
    if isinstance(item, ToolResult):
        arguments = msgspec.json.decode(mask_json(msgspec.json.encode(item.input).decode(), privacy.patterns))
        return replace(item, input=arguments, error=item.error and mask_secrets(item.error, privacy.patterns))
    return item
