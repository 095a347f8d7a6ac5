"""A second kind of client: it sends each line of standard input, and writes the talk as Markdown."""

import sys

import anyio

from mnemobus.actors.interactive import InteractiveLayer
from mnemobus.bus import connect
from mnemobus.schemas import AgentReply


class MarkdownClient(InteractiveLayer):
    async def show(self, reply: AgentReply) -> None:
        print(f"**{reply.agent}:** {reply.content}\n")


async def main() -> None:
    async with connect() as bus, MarkdownClient(bus) as client:
        for line in filter(None, map(str.strip, sys.stdin)):
            print(f"**you:** {line}\n")
            await client.send(line)


if __name__ == "__main__":
    anyio.run(main)
