import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from mnemobus.actors.client import AsyncClient
from mnemobus.bus import ApprovalNeededError, MnemobusError
from mnemobus.schemas import ListFailures, ListSkills
from tests.support.installation import PROGRAM, ROOT
from tests.support.servers import free_ports
from tests.support.system import do, running_system
from tests.support.waiting import until

WEATHER = [sys.executable, str(ROOT / "tests" / "support" / "mcp_server.py")]


async def test_two_editors_share_one_home_through_every_tool(cli, tmp_path):
    (tmp_path / "faq.md").write_text("退款需要十四天。")
    cli.json("knowledge", "add", tmp_path)
    launch = StdioServerParameters(command=PROGRAM, args=["mcp", "--user", cli.user], env=cli.env, cwd=tmp_path)
    async with Client(launch) as first, Client(launch, mode="legacy") as second:

        async def call(editor, tool, **arguments):
            result = await editor.call_tool(tool, arguments)
            return result.structured_content or result.content[0].text

        hints = {each.name: each.annotations for each in (await first.list_tools()).tools}
        kept = await call(first, "remember", text="用户喜欢深色主题")
        assert (await call(second, "recall", query="dark theme"))["hits"][0]["id"] == kept["id"]
        assert "十四天" in str(await call(second, "search_knowledge", query="退款"))
        assert "深色主题" in str(await call(second, "build_context", text="我喜欢什么主题？"))
        assert "file-read" in str(await call(first, "list_skills"))
        assert "十四天" in (await call(first, "run_skill", request="show me faq.md"))["text"]
        assert "run file-read" in str(await call(second, "explain"))
        waiting = await call(first, "run_skill", name="file-write", arguments={"path": "faq.md", "content": "gone"})
        assert "mnemobus approve " in waiting and (tmp_path / "faq.md").read_text() != "gone"
        assert "Say what to forget" in await call(first, "forget")
        assert await call(first, "forget", ids=[kept["id"]]) == {"forgotten": 1}
        assert "深色" not in str(await call(second, "recall", query="深色主题"))

    assert {name for name, each in hints.items() if each.destructive_hint} == {"forget", "run_skill"}
    assert {name for name, each in hints.items() if not each.read_only_hint} == {"remember", "forget", "run_skill"}


async def test_a_servers_tools_are_routed_approved_and_recorded_and_its_faults_cost_only_itself(
    home, project, monkeypatch
):
    monkeypatch.setenv("SOME_API_KEY", "private")
    servers = {"weather": {"command": WEATHER, "timeout_seconds": 2}, "gone": {"command": ["no-such-program"]}}
    async with running_system(home, mcp={"servers": servers}) as bus:
        client = AsyncClient.over(bus)

        async def is_listed():
            return "forecast" in str(await bus.ask(ListSkills()))

        await until(is_listed)
        assert (await do(bus, "give the weather forecast for Paris")).content == "Paris: sunny for 1 days"
        with pytest.raises(ApprovalNeededError):
            await client.run_skill("weather-recall", {"product": "kettle"})
        assert (
            await client.run_skill("weather-recall", {"product": "x"}, approve=lambda _: True)
        ).text == "announced x, key None"
        for tool, arguments, problem in (
            ("forecast", {"city": "Atlantis"}, "no such city"),
            ("crash", {}, "was lost"),
            ("freeze", {}, "did not answer within 2 s"),
        ):
            with pytest.raises(MnemobusError, match=problem):
                await client.run_skill(tool, arguments)
            assert (await client.run_skill("file-list")).reply.status == "answered"
            await until(lambda: works(client))
        assert {each.action for each in await bus.ask(ListFailures())} >= {"forecast", "crash", "freeze"}
        assert ["gone is not connected" in each for each in (await bus.ask(ListSkills())).problems] == [True]


async def works(client):
    try:
        return (await client.run_skill("forecast", {"city": "北京", "days": 2})).text == "北京: sunny for 2 days"
    except MnemobusError:
        return False


async def test_a_server_on_http_is_found_once_it_is_up(home):
    [port] = free_ports(1)
    with subprocess.Popen([*WEATHER, str(port)], stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as server:
        try:
            async with running_system(
                home, ["embedder"], mcp={"servers": {"w": {"url": f"http://127.0.0.1:{port}/mcp"}}}
            ) as bus:
                assert await until(lambda: works(AsyncClient.over(bus)))
        finally:
            server.kill()
