import json
import socket

import pytest

from mnemobus.schemas import ExplainTurn
from mnemobus.schemas.model import Complete, PromptMessage, Tool, ToolCall
from tests.support import llama
from tests.support.needs import require
from tests.support.system import Client, running_system, say

pytestmark = pytest.mark.parametrize("provider", ["openai", "anthropic"])
LEAN = ["embedder", "knowledge"]


@pytest.fixture(scope="module")
def real():
    require(llama.PROGRAM, "llama-server is not installed")
    with llama.llama_server(1024) as url:
        yield {"name": "smollm2", "base_url": url, "max_output_tokens": 24, "context_tokens": 1024}


@pytest.fixture
async def scripted(home, model, provider):
    async with running_system(home, LEAN, model={**model.settings, "provider": provider}) as bus:
        yield bus


async def test_a_real_server_streams_counts_and_caches(home, real, provider):
    async with (
        running_system(home, LEAN, model={**real, "provider": provider, "tools": False}) as bus,
        Client(bus) as client,
    ):
        first = await client.send("What is the capital of France?")
        streamed = "".join(client.chunks)
        second = await client.send("And of Italy?")

    assert "Paris" in first.content and first.content.startswith(streamed) and len(client.chunks) > 2
    assert first.usage.input_tokens > 60 and 0 < first.usage.output_tokens <= 24 and second.usage.cached_tokens > 60


async def test_a_real_server_is_shown_the_tools_the_calls_and_their_results(home, real, provider):
    asked = PromptMessage(role="user", content="What is the weather in Oslo?")
    calls = tuple(ToolCall(id=f"c{n}", tool="weather", arguments='{"city": "Oslo"}') for n in range(2))
    steps = (
        PromptMessage(role="assistant", content="", calls=calls),
        *(PromptMessage(role="tool", content="Snow", call_id=each.id) for each in calls),
    )
    tool = Tool(
        name="weather",
        description="Show the weather.",
        parameters={"type": "object", "properties": {"city": {"type": "string"}}},
    )
    async with running_system(home, LEAN, model={**real, "provider": provider}) as bus:
        counts = [
            (await bus.ask(Complete(messages=messages, tools=tools, max_tokens=4))).input_tokens
            for messages, tools in (((asked,), ()), ((asked,), (tool,)), ((asked, *steps), (tool,)))
        ]

    assert counts[0] + 30 < counts[1] < counts[2] - 40


async def test_a_prompt_that_a_real_server_finds_too_long_is_rebuilt_smaller(home, real, provider, project):
    (project / "long.txt").write_text("".join(f"Line {n} holds {n * 7919} items. " for n in range(85)))
    async with running_system(
        home, LEAN, model={**real, "provider": provider, "tools": False, "context_tokens": 4000}
    ) as bus:
        reply = await say(bus, "Say hello after reading @long.txt")
        calls = [node for node in (await bus.ask(ExplainTurn())).nodes if node.action == "complete"]

    assert (reply.status, len(calls), "too long" in calls[0].error, calls[1].error) == ("answered", 2, True, None)


async def test_several_calls_and_the_reasoning_go_back_in_the_providers_own_form(scripted, model, provider, project):
    model.script = [
        [{"thinking": "Two lookups."}, "Looking.", ("file-list", "{}"), ("recall", '{"query": "x"}')],
        "Done",
    ]
    reply = await say(scripted, "hello")
    sent = model.requests[1]["messages"]
    first = next(node for node in (await scripted.ask(ExplainTurn())).nodes if node.action == "think").output

    assert (reply.content, reply.usage.input_tokens, reply.usage.cached_tokens, reply.usage.output_tokens) == (
        "Done",
        22,
        8,
        6,
    )
    assert (first["reasoning"], first["plan"], len(first["calls"]), "type" in first["analysis"]) == (
        "Two lookups.",
        "Looking.",
        2,
        True,
    )
    if provider == "openai":
        assert sent[-3]["reasoning_content"] == "Two lookups." and [each["tool_call_id"] for each in sent[-2:]] == [
            "call2",
            "call3",
        ]
    else:
        assert sent[-2]["content"][0] == {"type": "thinking", "thinking": "Two lookups.", "signature": "signed"}
        assert [each["tool_use_id"] for each in sent[-1]["content"]] == ["call2", "call3"]
        assert model.requests[0]["system"][0]["cache_control"] == {"type": "ephemeral"}


@pytest.mark.parametrize(
    "trouble",
    [429, 529, ["Half", None], ["Half", {"error": "Overloaded"}]],
    ids=["limit", "overload", "cut", "mid-stream"],
)
async def test_passing_trouble_is_ridden_out_and_lasting_trouble_is_reported(scripted, model, trouble):
    model.script = [trouble, "Whole", *[trouble] * 3]
    recovered, failed = await say(scripted, "hello"), await say(scripted, "hello")

    assert (recovered.content, failed.status, failed.error.code) == ("Whole", "failed", "model_unreachable")


async def test_a_rejected_temperature_is_not_sent_again(scripted, model):
    model.script = [(400, "Unsupported value: 'temperature' does not support 0.7 with this model.")]
    await say(scripted, "hello", "hello again")

    assert ["temperature" in each for each in model.requests] == [True, False, False]


async def test_a_refusal_and_a_length_limit_are_said_and_a_cut_call_does_not_run(scripted, model, project):
    model.script = [
        [{"stop": "refusal"}],
        ["It was", {"stop": "length"}],
        [("file-list", ""), {"stop": "length"}],
        "Sorry",
    ]
    refused, cut, called = [await say(scripted, "hello") for _ in range(3)]

    assert (refused.status, "declined" in refused.content, "Cut off" in cut.content) == ("abstained", True, True)
    assert called.runs[0].status == "failed"


async def test_a_prompt_is_made_smaller_only_once(home, model, provider):
    model.script = [(400, "prompt is too long: 9000 tokens > 8000 maximum")] * 5
    async with running_system(home, LEAN, model={**model.settings, "provider": provider}) as bus:
        reply = await say(bus, "hello")

    assert (reply.error.code, len(model.requests)) == ("prompt_too_long", 2)


async def test_an_unreachable_model_keeps_the_message_and_invents_nothing(home, provider):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        settings = {
            "provider": provider,
            "name": "x",
            "base_url": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "retries": 0,
        }
        async with running_system(home, LEAN, model=settings) as bus, Client(bus) as client:
            reply = await client.send("My badge is 4471")

            assert (reply.error.code, (await client.history())[0].content) == ("model_unreachable", "My badge is 4471")


async def test_secrets_in_results_and_the_users_own_patterns_are_masked(home, model, provider, project):
    (project / "notes.txt").write_text("EMP-4471 has password=hunter2hunter2 and a token budget")
    model.script = [[("file-read", '{"path": "notes.txt"}')], "Done"]
    async with running_system(
        home, LEAN, model={**model.settings, "provider": provider}, privacy={"patterns": [r"EMP-(\d+)"]}
    ) as bus:
        await say(bus, "Who is EMP-4471?")
    sent = json.dumps(model.requests)

    assert "EMP-[secret] has password=[secret] and a token budget" in sent and "4471" not in sent
