"""Sizes a context, and shrinks it: the latest of each kind stay, and the rest become a summary."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from mnemobus.actors.agent.sql import KINDS, Item
from mnemobus.actors.lib.language.summaries import excerpts_of, select
from mnemobus.actors.lib.text.tokens import estimate_tokens
from mnemobus.schemas.agents import AgentContext, CompressContext, Compressed, ContextFile, ToolResult
from mnemobus.schemas.sessions import SummaryLine

_SUMMARY_TOKENS = 600
_SUMMARISED_MESSAGES = 300
_MENTIONED = 12


def text_of(item: Item) -> str:
    if isinstance(item, ToolResult):
        return (
            f"{item.tool} {msgspec.json.encode(item.input).decode()[:300]}: "
            f"{item.content if item.success else item.error}"
        )
    return f"{item.path}\n{item.content}" if isinstance(item, ContextFile) else item.content


def items_of(context: AgentContext) -> Iterator[tuple[str, Item]]:
    return ((kind, item) for kind in KINDS for item in getattr(context, kind))


def head_tokens(context: AgentContext) -> int:
    return estimate_tokens(context.system_prompt) + sum(estimate_tokens(line.text) for line in context.summary)


def tokens_in(context: AgentContext) -> int:
    return head_tokens(context) + sum(estimate_tokens(text_of(item)) for _, item in items_of(context))


def compress_context(context: AgentContext, wanted: CompressContext) -> tuple[AgentContext, Compressed]:
    before, target = tokens_in(context), wanted.target_tokens
    keeps = {"history": wanted.keep_messages, "files": wanted.keep_files, "tool_results": wanted.keep_tool_results}
    kept = {kind: list(getattr(context, kind))[-count:] if count else [] for kind, count in keeps.items()}
    sizes = {kind: [estimate_tokens(text_of(item)) for item in own] for kind, own in kept.items()}
    room = min(_SUMMARY_TOKENS, before if target is None else target // 3)
    while (
        target is not None
        and any(sizes.values())
        and sum(map(sum, sizes.values())) + room + estimate_tokens(context.system_prompt) > target
    ):
        largest = max(sizes, key=lambda kind: sum(sizes[kind]))
        del kept[largest][0], sizes[largest][0]
    gone = {kind: getattr(context, kind)[: len(getattr(context, kind)) - len(own)] for kind, own in kept.items()}
    freed = sum(estimate_tokens(text_of(item)) for own in gone.values() for item in own)
    room = min(room, freed // 2 + sum(estimate_tokens(line.text) for line in context.summary))
    smaller = replace(
        context, summary=_summary(replace(context, **gone), room), **{kind: tuple(own) for kind, own in kept.items()}
    )
    after = tokens_in(smaller)
    report = Compressed(
        tokens_before=before,
        tokens_after=after,
        ratio=round(after / max(before, 1), 3),
        messages=len(gone["history"]),
        files=len(gone["files"]),
        tool_results=len(gone["tool_results"]),
    )
    return replace(smaller, metadata=replace(context.metadata, token_count=after, compression=report)), report


def _summary(gone: AgentContext, room: int) -> tuple[SummaryLine, ...]:
    mentions = [SummaryLine(id=each.id, speaker="file", text=each.path) for each in gone.files]
    mentions += [
        SummaryLine(id=each.id, speaker="tool", text=f"{each.tool} {'worked' if each.success else 'failed'}")
        for each in gone.tool_results
    ]
    mentions = mentions[len(mentions) - min(len(mentions), _MENTIONED, room // 40) :]
    said = [(line.id, line.speaker, line.text) for line in gone.summary]
    said += [(each.id, each.role, each.content) for each in gone.history[-_SUMMARISED_MESSAGES:]]
    excerpts = [
        each for n, (id_, who, text) in enumerate(said, 1) for each in excerpts_of(id_, n, who, text, who == "user")
    ]
    excerpts = sorted(excerpts, key=lambda each: -each.worth - len(each.facts))[:_SUMMARISED_MESSAGES]
    chosen = select(
        excerpts, room - sum(estimate_tokens(each.text) for each in mentions), lambda each: estimate_tokens(each.text)
    )
    return (*(SummaryLine(id=each.id, speaker=each.speaker, text=each.text) for each in chosen), *mentions)
