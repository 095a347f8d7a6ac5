"""The four commands that every store handles."""

import shutil

import pytest

from mnemobus.actors.interactive.memory import InteractiveMemory
from mnemobus.bus import ConfigError, InputError, connect
from mnemobus.bus.home import Home
from mnemobus.bus.sqlite import open_database
from mnemobus.schemas import (
    AddMemory,
    ExplainTurn,
    ExportData,
    Forget,
    ImportData,
    PlanForget,
    SearchMemory,
    Selection,
    Snapshot,
)
from tests.support.disk import files_holding
from tests.support.system import Client, built_in, running_system, say

CANARY = ("Zanzibarities", "zanzibarities", "zanzibar", "犀鸟")
SECRET = "My safe word is Zanzibarities 犀鸟"


async def contents(bus):
    hits = (await bus.ask(SearchMemory(text="where is the office"))).hits
    async with InteractiveMemory.open(bus.home, bus.user, bus.settings) as memory:
        history = await memory.latest("s")
    return [(hit.id, hit.text, hit.time, hit.cosine) for hit in hits], history, await bus.ask(ExplainTurn())


async def test_an_export_imported_into_an_empty_home_gives_the_same_searches_history_and_explanations(home, tmp_path):
    async with running_system(home) as bus:
        await bus.ask(AddMemory(text="Bob's own secret"), user="bob")
        await say(bus, "The office is in Lisbon", "Where is the office?", session="s")
        exported = await bus.ask_all(ExportData(folder=str(tmp_path)))
        before = await contents(bus)
    async with running_system(home.with_name("second")) as bus:
        imported = await bus.ask_all(ImportData(folder=str(tmp_path)))
        again = await bus.ask_all(ImportData(folder=str(tmp_path)))

        assert await contents(bus) == before
    assert (
        imported == exported
        and set(exported) == {"agent", "context", "graph", "history", "knowledge", "memory", "skills"}
        and all(exported[name] for name in exported.keys() - {"context", "knowledge"})
    )
    assert not any(again.values())
    assert files_holding(tmp_path, "Bob's own") == []


async def test_a_damaged_export_is_named_by_line_and_adds_nothing(system, tmp_path):
    await system.ask(AddMemory(text="The office is in Lisbon"))
    await system.ask_all(ExportData(folder=str(tmp_path)))
    with (tmp_path / "memory.jsonl").open("a") as file:
        file.write("{broken\n")
    other = system.acting_as("other")

    with pytest.raises(InputError, match="Row 2 for memory"):
        await other.ask_all(ImportData(folder=str(tmp_path)))
    assert (await other.ask(SearchMemory(text="office"))).hits == ()


async def test_snapshots_of_the_running_stores_make_a_working_home(home, tmp_path):
    async with running_system(home) as bus:
        await say(bus, "The office is in Lisbon", "Where is the office?", session="s")
        await bus.admin.snapshot(str(tmp_path))
        await bus.ask_all(Snapshot(folder=str(tmp_path)))
        before = await contents(bus)
    shutil.copytree(tmp_path, home.with_name("restored") / "data")
    async with running_system(home.with_name("restored")) as bus:
        assert await contents(bus) == before


async def test_forgotten_text_leaves_every_file_and_the_turn_keeps_its_shape(system, home):
    async with Client(system, "s") as client:
        await client.send(SECRET)
        told = client.turn
        await client.send("The office is in Lisbon")
        assert "Zanzibarities" in (await client.send("What is my safe word?")).content
        await client.send("thanks")
        shape = [node.action for node in (await system.ask(ExplainTurn(turn=told))).nodes]
        assert len(files_holding(home, *CANARY)) >= 4

        await system.ask_all(Forget(ids=(told,)))

        assert files_holding(home, *CANARY) == []
        assert (await client.send("What is my safe word?")).status == "abstained"
        assert "Lisbon" in (await client.send("Where is the office?")).content
    nodes = (await system.ask(ExplainTurn(turn=told))).nodes
    assert [node.action for node in nodes] == shape and all(node.forgotten for node in nodes)
    assert files_holding(home, *CANARY) == []


async def test_what_a_model_made_of_forgotten_text_goes_with_it(model_system, model, home):
    record_id = await model_system.ask(AddMemory(text=SECRET))
    model.script = [[("recall", '{"query": "zanzibar 犀鸟"}')], "It starts like zanzibar.", "As I said: zanzibar."]
    await say(model_system, "What is my safe word?", "hello")

    plan = await model_system.ask(PlanForget(selection=Selection(ids=(record_id,))))
    await model_system.ask_all(Forget(ids=plan.ids))

    assert files_holding(home, *CANARY) == []


async def test_a_store_that_was_down_forgets_when_it_returns(home):
    async with running_system(home, ["graph"]) as bus:
        async with bus.running(built_in("graph")):
            record_id = await bus.ask(AddMemory(text=SECRET))
            await bus.caught_up("graph")
        await say(bus, "What is my safe word?")
        await bus.publish(Forget(ids=(record_id,)))
        for name in ("memory", "history"):
            await bus.caught_up(name)
        assert all(name.startswith("graph") for name in files_holding(home, *CANARY))
        async with bus.running(built_in("graph")):
            await bus.caught_up("graph")

            assert files_holding(home, *CANARY) == []


async def test_a_client_with_a_home_of_its_own_cannot_bring_forgotten_text_back(system, home, tmp_path):
    settings = system.settings.__replace__(bus=system.settings.bus.__replace__(url=system.home.bus_url))
    async with connect(tmp_path, settings=settings) as remote:
        async with Client(remote, "s") as client:
            await client.send(SECRET)
        await system.ask_all(Forget(ids=(client.turn,)))
        assert files_holding(tmp_path, *CANARY)

        await say(remote, "thanks", session="s")

    assert files_holding(home, *CANARY) == files_holding(tmp_path, *CANARY) == []


def test_a_file_migrates_forward_and_a_newer_one_is_refused_untouched(home):
    Home(home).prepare()
    path = Home(home).database("x")
    first, second = ["CREATE TABLE t (a)", "INSERT INTO t VALUES (1)"], ["ALTER TABLE t ADD b DEFAULT 2"]
    open_database(path, [first]).close()
    connection = open_database(path, [first, second])
    assert connection.execute("SELECT * FROM t").fetchall() == [(1, 2)]
    connection.close()
    before = path.read_bytes()

    with pytest.raises(ConfigError, match="newer mnemobus"):
        open_database(path, [first])
    assert path.read_bytes() == before and path.stat().st_mode & 0o777 == 0o600


async def test_a_snapshot_to_a_bad_folder_fails_and_blocks_nothing(system, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Choose a writable folder"):
        await system.ask_all(Snapshot(folder=str(tmp_path / "file" / "below")))

    assert set(await system.ask_all(Forget(ids=("none",)))) == {
        "agent",
        "context",
        "graph",
        "history",
        "knowledge",
        "memory",
        "skills",
    }
