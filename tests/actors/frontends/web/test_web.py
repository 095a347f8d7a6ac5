import json
import signal
import threading

import anyio
import httpx2
import openai
import pytest
from jsonschema import Draft202012Validator

from mnemobus.actors.client import AsyncClient
from mnemobus.actors.client.explanation import prompts_of
from mnemobus.actors.frontends.web.tokens import Tokens
from mnemobus.schemas import ListFailures
from tests.support.disk import files_holding
from tests.support.runs import call, transcript
from tests.support.system import running_system
from tests.support.web import serving

TOOLS = [
    {"type": "function", "function": {"name": "lookup", "description": "Looks.", "parameters": {"type": "object"}}}
]


def application(http):
    return openai.AsyncOpenAI(base_url=f"{http.url}/v1", api_key=http.token, max_retries=0)


async def texts_in_memory(http):
    await http.get("/api/memory/search", params={"text": "anything"})
    return sorted(each["text"] for each in (await http.get("/api/memory")).json()["records"])


def test_the_command_serves_on_loopback_with_tokens_that_can_be_revoked(cli):
    lasting = cli.json("token", "add", "editor")
    with cli.start("--user", cli.user, "web", "--port", 0, "--json") as server:
        try:
            printed = json.loads(server.stdout.readline())

            def status(token):
                return httpx2.get(
                    f"{printed['url']}/api/memory",
                    headers={"Authorization": f"Bearer {token}"},
                    trust_env=False,
                    timeout=60,
                ).status_code

            assert (
                printed["url"].startswith("http://127.0.0.1:")
                and [status(printed["token"]), status(lasting["token"])] == [200] * 2
            )
            assert "Name another --port" in cli.run("web", "--port", printed["url"].rpartition(":")[2]).stderr
            assert [each["name"] for each in cli.json("token", "list")["tokens"]] == ["editor"]
            cli.json("stop")
            assert status(lasting["token"]) == 200
            cli.json("token", "revoke", lasting["id"])
            assert status(lasting["token"]) == 401 and files_holding(cli.home, lasting["token"], printed["token"]) == []
        finally:
            server.send_signal(signal.SIGINT)
        assert server.wait() == 130 and "Traceback" not in server.stderr.read()


async def test_requests_need_a_token_the_right_host_and_origin_and_stay_within_limits(home):
    async with (
        running_system(home, ["embedder"], web={"max_request_bytes": 2000, "requests_per_minute": 8}) as bus,
        serving(bus) as http,
    ):

        async def chunks():
            yield b" " * 3000

        refused = [
            await http.get("/", headers={"Authorization": ""}),
            await http.get("/api/memory", headers={"Authorization": "Bearer wrong"}, params={"token": http.token}),
            await http.get("/api/memory", headers={"Host": "evil.example"}),
            await http.post("/api/memory", json={"text": "x"}, headers={"Origin": "http://127.0.0.1:1"}),
            await http.post("/api/memory", content=chunks()),
            await http.post("/api/memory", content=b"{"),
            await http.post("/api/memory", json={"text": "x", "user": "other"}),
            await http.get("/static/..%2fapp.py"),
            await http.delete("/api/memory"),
            await http.post("/v1/chat/completions", json={"messages": [{"role": "user", "content": "hi"}]}),
        ]
        later = [await http.get("/api/memory") for _ in range(8)]

    assert [each.status_code for each in refused] == [401, 401, 403, 403, 413, 400, 400, 404, 405, 503]
    assert later[0].json() == {"records": []} and later[-1].status_code == 429 and "Retry-After" in later[-1].headers


async def test_a_token_reaches_only_its_users_data_and_replies_fit_their_description(system, project):
    (project / "faq.md").write_text("Refunds take 14 days.")
    client = AsyncClient.over(system)
    await client.add_knowledge(project)
    turn = (await client.ask("The vault code is 4471.", session="s")).turn
    stranger = {"Authorization": f"Bearer {Tokens(system.home).add('stranger', '')[0]}"}
    given = {"text": "vault code refunds", "session": "s", "item": turn, "node": turn}
    async with serving(system) as http:
        described = (await http.get("/openapi.json")).json()
        own = ""
        for path, operations in described["paths"].items():
            if operation := operations.get("get"):
                params = {each["name"]: given[each["name"]] for each in operation["parameters"] if each["required"]}
                mine, theirs = (
                    await http.get(path, params=params),
                    await http.get(path, params=params, headers=stranger),
                )
                schema = operation["responses"].get(str(mine.status_code), operation["responses"]["default"])
                Draft202012Validator({**described, **schema["content"]["application/json"]["schema"]}).validate(
                    mine.json()
                )
                own += mine.text
                assert mine.status_code == (404 if path == "/api/prompt" else 200)
                assert "4471" not in theirs.text and "14 days" not in theirs.text and "faq.md" not in theirs.text
        assert (await http.get("/api/explain", params={"turn": turn}, headers=stranger)).status_code == 404
        assert (await http.post("/api/memory/forget", json={"ids": [turn]}, headers=stranger)).json() == {"count": 0}
        assert (
            await http.post("/api/memory", json={"text": "x", "replaces": turn}, headers=stranger)
        ).status_code == 404
        assert (
            "4471" in own
            and "14 days" in own
            and "4471" in (await http.post("/api/context", json={"text": "vault code?"})).text
        )


@pytest.mark.parametrize("streamed", [False, True])
async def test_the_gateway_adds_masked_memory_and_passes_the_rest_through_intact(model_system, model, streamed):
    client = AsyncClient.over(model_system)
    fact = await client.remember("The staging database is Heron, and its password is hunter2-x9.")
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    asked = {
        "role": "user",
        "name": "bo",
        "content": [{"type": "text", "text": "Which staging database? token=abc123xyz"}, picture],
    }
    messages = [{"role": "system", "content": "Be brief."}, asked]
    whole = {
        "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "是 Heron。"}}],
        "extra": 7,
    }
    model.script = [["是 ", "Heron。"] if streamed else whole]
    async with serving(model_system) as http, application(http) as app:
        assert [each.id async for each in app.models.list()] == ["scripted"]
        reply = await app.chat.completions.create(model="any", messages=messages, tools=TOOLS, seed=3, stream=streamed)
        if streamed:
            assert [each.choices[0].delta.content async for each in reply if each.choices] == ["是 ", "Heron。", None]
        else:
            assert (reply.choices[0].message.content, reply.extra) == ("是 Heron。", 7)
    [sent] = model.requests
    [prompt] = await prompts_of(model_system, await client.explain())
    added = sent["messages"][1]

    assert sent == {
        "model": "scripted",
        "messages": [messages[0], added, asked],
        "tools": TOOLS,
        "seed": 3,
        "stream": streamed,
    }
    assert "Heron" in added["content"] and "hunter2" not in added["content"] and "abc123" not in added["content"]
    assert prompt.messages == sent["messages"] and prompt.exact and model.keys == ["Bearer no-key-needed"]
    await client.forget(fact)
    assert files_holding(model_system.home.path, "Heron") == []


async def test_history_sent_again_is_stored_once_and_what_is_forgotten_stays_so(model_system, model, home):
    client = AsyncClient.over(model_system)
    async with serving(model_system) as http, application(http) as app:

        async def talk(messages):
            chunks = await app.chat.completions.create(model="any", messages=messages, stream=True)
            text = "".join([each.choices[0].delta.content or "" async for each in chunks if each.choices])
            await model_system.caught_up("memory")
            return {"role": "assistant", "content": text}

        history = []
        for text in ("My cat is called Miso.", "I live in Oslo.", "I play the oboe."):
            history.append({"role": "user", "content": text})
            history.append(await talk(history[-3:]))
        assert await texts_in_memory(http) == sorted(each["content"] for each in history)
        await talk([{"role": "user", "content": "What is my cat called?"}])
        assert "Miso" in model.requests[-1]["messages"][0]["content"]
        await client.forget(matching="Miso")
        await talk([*history[:2], {"role": "user", "content": "Say it again."}])
        assert history[0] in model.requests[-1]["messages"] and files_holding(home, "Miso") == []
        assert f"Reply {len(model.requests)}" not in await texts_in_memory(http)

        going_on = {"role": "user", "content": "Go on."}
        first, second = [
            await talk([{"role": "user", "content": text}, {"role": "assistant", "content": "Sure."}, going_on])
            for text in ("Plan a trip.", "写一篇作文。")
        ]
        records = (await http.get("/api/memory")).json()["records"]
        await client.forget([each["id"] for each in records if each["text"] == "Go on."][-1])
        left = await texts_in_memory(http)
        assert first["content"] not in left and left.count("Go on.") == 1
        # The second reply had recalled the first, and goes with it. Its own question can be asked again.
        assert first["content"] in model.requests[-1]["messages"][0]["content"] and second["content"] not in left
        await talk([{"role": "user", "content": "写一篇作文。"}, {"role": "assistant", "content": "Sure."}, going_on])
        assert not (await client.explain()).nodes[0].forgotten

        looked_up = transcript(("lookup", {}, "the code is Quokka"))
        looked_up[-1] = await talk(looked_up[:-1])
        await client.forget(matching="quokka")
        await talk([*looked_up, going_on])
        assert files_holding(home, "Quokka") == []
        await talk(transcript(("lookup", {"id": 4}, "Error: no row 4"))[:-1])
        assert [(each.action, each.count) for each in await model_system.ask(ListFailures())] == [("lookup", 1)]


async def test_the_gateway_passes_errors_on_and_stops_the_model_when_the_caller_goes(model_system, model):
    model.script = [(400, "bad tool"), 401, ["half", None], ["start", threading.Event()]]
    request = {"model": "any", "messages": [{"role": "user", "content": "hello"}], "stream": True}
    async with serving(model_system) as http, application(http) as app:
        with pytest.raises(openai.BadRequestError, match="bad tool"):
            await app.chat.completions.create(**request)
        with pytest.raises(openai.InternalServerError, match="api_key_env"):
            await app.chat.completions.create(**request)
        with pytest.raises(openai.APIError, match="before its reply was finished"):
            [each async for each in await app.chat.completions.create(**request)]
        async with await app.chat.completions.create(**request) as stream:
            assert (await anext(stream)).choices[0].delta.content == "start"
        assert await anyio.to_thread.run_sync(model.hung_up.wait, 30)


@pytest.mark.parametrize("streamed", [False, True])
async def test_the_gateway_translates_tools_for_anthropic(home, model, streamed):
    model.script = [["Looking.", call("lookup", id=5)]]
    request = {"model": "any", "messages": transcript(("lookup", {"id": 4}, "row four"))[:-1], "tools": TOOLS}
    settings = {**model.settings, "provider": "anthropic"}
    async with (
        running_system(home, ["embedder"], model=settings) as bus,
        serving(bus) as http,
        application(http) as app,
    ):
        if streamed:
            async with app.chat.completions.stream(**request) as stream:
                [choice] = (await stream.get_final_completion()).choices
        else:
            [choice] = (await app.chat.completions.create(**request)).choices
        with pytest.raises(openai.BadRequestError, match="`n` reaches only"):
            await app.chat.completions.create(**request, n=2)

    assert (choice.finish_reason, choice.message.content) == ("tool_calls", "Looking.")
    assert choice.message.tool_calls[0].function.arguments == '{"id": 5}'
    assert model.requests[0]["messages"][-1]["content"][0]["content"] == "row four"
