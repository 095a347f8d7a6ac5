"""Past conversations, from any folder."""

import msgspec

from mnemobus.actors.frontends.cli.invocation import Invocation
from mnemobus.actors.frontends.cli.output import NO_MATCH, Result, hanging_indent
from mnemobus.actors.frontends.cli.parser import Options
from mnemobus.actors.interactive.layer import local_zone
from mnemobus.actors.lib.text.display import local_time, one_line
from mnemobus.bus import Bus
from mnemobus.schemas.sessions import Conversation, ListConversations, SearchConversations, ShowConversation

_SUMMARISING_SECONDS = 300.0
_RESUME = "Go on with one: mnemobus chat --resume S"


def _heading(conversation: Conversation) -> str:
    place = f", in {conversation.project}" if conversation.project else ""
    topics = f"\n  topics: {one_line(', '.join(conversation.topics), 200)}" if conversation.topics else ""
    count = f"{conversation.messages:,} message{'s' * (conversation.messages != 1)}"
    return one_line(f"{conversation.session}  {local_time(conversation.ended)}, {count}{place}", 400) + topics


def _summaries(conversations: tuple[Conversation, ...]) -> str:
    return "\n".join(
        _heading(conversation) + f"\n  {one_line(conversation.summary, 200)}" * bool(conversation.summary)
        for conversation in conversations
    )


async def list_conversations(invocation: Invocation) -> Result:
    options = invocation.options
    async with invocation.bus() as bus:
        found = await bus.ask(ListConversations(limit=options.n, project=options.project), timeout=_SUMMARISING_SECONDS)
    return Result({"conversations": found}, _summaries(found), note=_RESUME if found else "There are no conversations.")


async def search(invocation: Invocation) -> Result:
    async def one(bus: Bus, options: Options, text: str) -> Result:
        query = SearchConversations(text=text, k=options.k, time_zone=local_zone())
        hits = await bus.ask(query, timeout=_SUMMARISING_SECONDS)
        note = _RESUME if hits else "Nothing matches."
        return Result({"hits": hits}, _summaries(hits), 0 if hits else NO_MATCH, note)

    return await invocation.run_on_texts("query", one)


async def show(invocation: Invocation) -> Result:
    options = invocation.options
    async with invocation.bus() as bus:
        found = await bus.ask(ShowConversation(session=options.name, limit=options.n), timeout=_SUMMARISING_SECONDS)
    lines = [_heading(found.conversation), hanging_indent("  summary: ", found.conversation.summary), ""]
    for record in found.records:
        speaker = one_line(record.speaker or record.role or "")
        lines.append(hanging_indent(f"{local_time(record.time)}  {speaker}: ", record.text))
    return Result({**msgspec.structs.asdict(found.conversation), "records": found.records}, "\n".join(lines))
