"""Words a conversation for a person."""

from collections.abc import Sequence

from mnemobus.actors.frontends.cli.output import hanging_indent
from mnemobus.actors.lib.text.display import local_time, one_line
from mnemobus.schemas.conversation import AgentReply, HistoryRecord

_SPEAKERS = {"user": "you", "agent": "agent", "system": "system"}


def describe_records(records: Sequence[HistoryRecord]) -> str:
    return "\n".join(
        hanging_indent(f"{local_time(record.timestamp)}  {_SPEAKERS[record.role]:<6} ", record.content)
        for record in records
    )


def describe_sources(reply: AgentReply) -> str:
    """A model's reply only points at its sources, so their text is shown too."""
    return "\n".join(
        f"source [{cited.number}] {one_line(cited.id)}: {one_line(cited.source, 200)}"
        + (f"\n    {one_line(cited.text)}" if reply.format == "markdown" else "")
        for cited in reply.citations
    )
