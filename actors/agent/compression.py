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
        arguments = msgspec.json.encode(item.input).decode()[:300]
        return f"{item.tool} {arguments}: {item.content if item.success else item.error}"
    return f"{item.path}\n{item.content}" if isinstance(item, ContextFile) else item.content


def items_of(context: AgentContext) -> Iterator[tuple[str, Item]]:
    return ((kind, item) for kind in KINDS for item in getattr(context, kind))


def head_tokens(context: AgentContext) -> int:
    return estimate_tokens(context.system_prompt) + sum(estimate_tokens(line.text) for line in context.summary)


def tokens_in(context: AgentContext) -> int:
    return head_tokens(context) + sum(estimate_tokens(text_of(item)) for _, item in items_of(context))


def compress_context(context: AgentContext, request: CompressContext) -> tuple[AgentContext, Compressed]:
    before, target = tokens_in(context), request.target_tokens
    keeps = {"history": request.keep_messages, "files": request.keep_files, "tool_results": request.keep_tool_results}
    kept = {kind: list(getattr(context, kind))[-count:] if count else [] for kind, count in keeps.items()}
    sizes = {kind: [estimate_tokens(text_of(item)) for item in items] for kind, items in kept.items()}
    token_budget = min(_SUMMARY_TOKENS, before if target is None else target // 3)
    while (
        target is not None
        and any(sizes.values())
        and sum(map(sum, sizes.values())) + token_budget + estimate_tokens(context.system_prompt) > target
    ):
        largest = max(sizes, key=lambda kind: sum(sizes[kind]))
        del kept[largest][0], sizes[largest][0]
    dropped = {kind: getattr(context, kind)[: len(getattr(context, kind)) - len(items)] for kind, items in kept.items()}
    freed = sum(estimate_tokens(text_of(item)) for items in dropped.values() for item in items)
    token_budget = min(token_budget, freed // 2 + sum(estimate_tokens(line.text) for line in context.summary))
    summary = _summary(replace(context, **dropped), token_budget)
    smaller = replace(context, summary=summary, **{kind: tuple(items) for kind, items in kept.items()})
    after = tokens_in(smaller)
    report = Compressed(
        tokens_before=before,
        tokens_after=after,
        ratio=round(after / max(before, 1), 3),
        messages=len(dropped["history"]),
        files=len(dropped["files"]),
        tool_results=len(dropped["tool_results"]),
    )
    return replace(smaller, metadata=replace(context.metadata, token_count=after, compression=report)), report


def _summary(dropped: AgentContext, token_budget: int) -> tuple[SummaryLine, ...]:
    mentions = [SummaryLine(id=file.id, speaker="file", text=file.path) for file in dropped.files]
    mentions += [
        SummaryLine(id=result.id, speaker="tool", text=f"{result.tool} {'worked' if result.success else 'failed'}")
        for result in dropped.tool_results
    ]
    mentions = mentions[len(mentions) - min(len(mentions), _MENTIONED, token_budget // 40) :]
    said = [(line.id, line.speaker, line.text) for line in dropped.summary]
    said += [(record.id, record.role, record.content) for record in dropped.history[-_SUMMARISED_MESSAGES:]]
    excerpts = [
        excerpt
        for n, (id_, who, text) in enumerate(said, 1)
        for excerpt in excerpts_of(id_, n, who, text, who == "user")
    ]
    excerpts = sorted(excerpts, key=lambda excerpt: -excerpt.worth - len(excerpt.facts))[:_SUMMARISED_MESSAGES]
    token_budget -= sum(estimate_tokens(mention.text) for mention in mentions)
    chosen = select(excerpts, token_budget, lambda excerpt: estimate_tokens(excerpt.text))
    return (*(SummaryLine(id=excerpt.id, speaker=excerpt.speaker, text=excerpt.text) for excerpt in chosen), *mentions)
