"""An agent step with a model that answers at once, beside LangGraph; and a long session's time and disk."""

import json
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any

import anyio
import openai

from benchmarks.harness import hardware
from mnemobus.actors.interactive import InteractiveLayer
from mnemobus.bus import connect
from mnemobus.schemas import AgentReply
from tests.support.installation import Installation, installation
from tests.support.scripted_model import ScriptedModel

TASK, TURNS, STEPS = "Add up three pairs of numbers", 40, 4
QUESTION, REPLY = "Tell me about item {} in the catalogue", "It is in stock, and ships within two days."
SKILL = '''from mnemobus.actors.skills import skill


@skill(effects="none")
def add(a: int, b: int) -> int:
    """Add up two numbers."""
    return a + b
'''


def three_tools(request: Any) -> Any:
    done = sum(message["role"] == "tool" for message in request["messages"])
    return [("add", json.dumps({"a": done, "b": 1}))] if done < 3 else "Finished"


class Quiet(InteractiveLayer):
    async def show(self, reply: AgentReply) -> None:
        assert reply.status in ("answered", "noted"), reply.content


async def timed_turns(made: Installation, texts: list[str], session: str | None) -> list[float]:
    times = []
    async with connect(made.home) as bus:
        for text in texts:
            async with Quiet(bus, session) as client:
                start = time.perf_counter()
                await client.send(text)
                times.append(time.perf_counter() - start)
    return times


def langgraph_turns(url: str) -> list[float]:
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import END, StateGraph

    client = openai.OpenAI(base_url=url, api_key="none")

    def think(state: dict[str, Any]) -> dict[str, Any]:
        message: dict[str, Any] = {"role": "assistant", "content": ""}
        arguments = ""
        for chunk in client.chat.completions.create(model="scripted", messages=state["messages"], stream=True):
            for choice in chunk.choices:
                message["content"] += choice.delta.content or ""
                arguments += "".join(call.function.arguments for call in choice.delta.tool_calls or ())
        if arguments:
            message["tool_calls"] = [
                {"id": "c", "type": "function", "function": {"name": "add", "arguments": arguments}}
            ]
        return {"messages": [*state["messages"], message]}

    def add(state: dict[str, Any]) -> dict[str, Any]:
        given = json.loads(state["messages"][-1]["tool_calls"][0]["function"]["arguments"])
        return {
            "messages": [*state["messages"], {"role": "tool", "tool_call_id": "c", "content": str(sum(given.values()))}]
        }

    graph = StateGraph(dict).add_node(think).add_node(add).set_entry_point("think").add_edge("add", "think")
    graph.add_conditional_edges("think", lambda state: "add" if "tool_calls" in state["messages"][-1] else END)
    times = []
    with tempfile.TemporaryDirectory() as folder, SqliteSaver.from_conn_string(f"{folder}/checkpoints.db") as saver:
        agent = graph.compile(checkpointer=saver)
        for turn in range(TURNS):
            start = time.perf_counter()
            agent.invoke(
                {"messages": [{"role": "user", "content": TASK}]},
                {"configurable": {"thread_id": str(turn)}},
                durability="sync",
            )
            times.append(time.perf_counter() - start)
    return times


def bare_calls(url: str) -> list[float]:
    client, times = openai.OpenAI(base_url=url, api_key="none"), []
    for _ in range(TURNS):
        start = time.perf_counter()
        list(
            client.chat.completions.create(model="scripted", messages=[{"role": "user", "content": TASK}], stream=True)
        )
        times.append(time.perf_counter() - start)
    return times


def langgraph_megabytes(turns: int) -> float:
    """One thread on `MessagesState`, as its guide to memory has it, with the same messages and no call of a model."""
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import MessagesState, StateGraph

    graph = StateGraph(MessagesState).add_node("think", lambda _: {"messages": [("assistant", REPLY)]})
    with tempfile.TemporaryDirectory() as folder:
        with SqliteSaver.from_conn_string(f"{folder}/checkpoints.db") as saver:
            agent = graph.set_entry_point("think").compile(checkpointer=saver)
            for turn in range(turns):
                agent.invoke({"messages": [("user", QUESTION.format(turn))]}, {"configurable": {"thread_id": "long"}})
        return megabytes(Path(folder))


def megabytes(folder: Path, files: str = "*.db") -> float:
    total = 0
    for path in folder.glob(files):
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
            pages, free, size = (
                database.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("page_count", "freelist_count", "page_size")
            )
            total += (pages - free) * size
    return total / 2**20


def main() -> None:
    print(hardware())
    with ScriptedModel() as model:
        settings = {f"model__{name}": value for name, value in model.settings.items()} | {"memory__use_model": "false"}
        called: list[float] = []

        def respond(request: Any) -> Any:
            called.append(time.perf_counter())
            return three_tools(request)

        def report(name: str, turns: list[float]) -> None:
            """A step runs from one call of the model to the next."""
            own = called[-STEPS * len(turns) :]
            step = statistics.median(
                later - earlier for n, (earlier, later) in enumerate(pairwise(own), 1) if n % STEPS
            )
            print(f"{name}: {step * 1000:.1f} ms a step, {statistics.median(turns) * 1000:.0f} ms a turn", flush=True)

        model.respond, url = respond, model.settings["base_url"]
        with installation(**settings) as made:
            (made.cwd / "adding.py").write_text(SKILL)
            made.env["MNEMOBUS_SKILLS__PATHS"] = str(made.cwd / "adding.py")
            made.json("ask", TASK)
            report("mnemobus", anyio.run(timed_turns, made, [f"{TASK}, round {n}" for n in range(TURNS)], None))
        report("LangGraph", langgraph_turns(url))
        print(f"The model call alone: {statistics.median(bare_calls(url)) * 1000:.1f} ms", flush=True)
        model.respond = lambda _: REPLY
        with installation(**settings) as made:
            made.json("ask", "hello")
            empty, done = megabytes(data := made.home / "data"), 0
            for turns in (100, 1000):
                times = anyio.run(timed_turns, made, [QUESTION.format(n) for n in range(done, turns)], "long")
                done, latest = turns, statistics.median(times[-50:]) * 1000
                print(
                    f"mnemobus after {turns:,} turns: {megabytes(data) - empty:.1f} MB, "
                    f"of which the journal is {megabytes(data, 'journal.db'):.1f}; {latest:.0f} ms a turn"
                )
    print(f"LangGraph after 1,000 turns: {langgraph_megabytes(1000):.1f} MB")


if __name__ == "__main__":
    main()
