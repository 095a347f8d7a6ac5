"""Past conversations, from any folder."""

import msgspec

from mnemobus.actors.frontends.cli.invocation import Invocation
from mnemobus.actors.frontends.cli.output import NO_MATCH, Result, hanging
from mnemobus.actors.frontends.cli.parser import Options
from mnemobus.actors.interactive.layer import local_zone
from mnemobus.actors.lib.text.display import local_time, one_line
from mnemobus.bus import Bus
from mnemobus.schemas.sessions import Conversation, ListConversations, SearchConversations, ShowConversation

_SUMMARISING_SECONDS = 300.0
_RESUME = "Go on with one: mnemobus chat --resume S"


def _heading(each: Conversation) -> str:
    place = f", in {each.project}" if each.project else ""
    topics = f"\n  topics: {one_line(', '.join(each.topics), 200)}" if each.topics else ""
    return (
        one_line(
            f"{each.session}  {local_time(each.ended)}, {each.messages:,} message{'s' * (each.messages != 1)}{place}",
            400,
        )
        + topics
    )


def _briefly(conversations: tuple[Conversation, ...]) -> str:
    return "\n".join(
        _heading(each) + f"\n  {one_line(each.summary, 200)}" * bool(each.summary) for each in conversations
    )


async def list_conversations(invocation: Invocation) -> Result:
    options = invocation.options
    async with invocation.bus() as bus:
        found = await bus.ask(ListConversations(limit=options.n, project=options.project), timeout=_SUMMARISING_SECONDS)
    return Result({"conversations": found}, _briefly(found), note=_RESUME if found else "There are no conversations.")


async def search(invocation: Invocation) -> Result:
    async def one(bus: Bus, options: Options, text: str) -> Result:
        query = SearchConversations(text=text, k=options.k, time_zone=local_zone())
        hits = await bus.ask(query, timeout=_SUMMARISING_SECONDS)
        return Result({"hits": hits}, _briefly(hits), 0 if hits else NO_MATCH, _RESUME if hits else "Nothing matches.")

    return await invocation.each_text("query", one)


async def show(invocation: Invocation) -> Result:
    options = invocation.options
    async with invocation.bus() as bus:
        found = await bus.ask(ShowConversation(session=options.name, limit=options.n), timeout=_SUMMARISING_SECONDS)
    lines = [_heading(found.conversation), hanging("  summary: ", found.conversation.summary), ""]
    lines += [
        hanging(f"{local_time(each.time)}  {one_line(each.speaker or each.role or '')}: ", each.text)
        for each in found.records
    ]
    return Result({**msgspec.structs.asdict(found.conversation), "records": found.records}, "\n".join(lines))
