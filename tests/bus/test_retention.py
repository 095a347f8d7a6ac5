from types import SimpleNamespace

import anyio
import pytest

from mnemobus.bus import Actor, InputError, NotFoundError, connect, on
from mnemobus.bus.jetstream.stream_reader import scan
from mnemobus.bus.jetstream.streams import decode_body
from mnemobus.bus.sqlite import driver
from mnemobus.bus.testing import temporary_bus
from mnemobus.schemas import AgentReply, Forget, UserMessage
from tests.support.disk import files_holding
from tests.support.events import Anything, Collector, Moved, Noted
from tests.support.once import once
from tests.support.settings import quick_settings
from tests.support.waiting import until

BRIEF = quick_settings(bus={"retention_hours": 0.1 / 3600})


def topics_in_journal(bus):
    connection = driver.connect(bus.home.database("journal"))
    try:
        return [row[0] for row in connection.execute("SELECT topic FROM events ORDER BY seq")]
    finally:
        connection.close()


async def kept_topics(bus):
    if not bus.settings.bus.is_nats:
        return topics_in_journal(bus)
    return [decode_body(data).packet.topic async for _, _, data in scan(bus._link._streams)]


@pytest.mark.engines("nats")
async def test_old_events_go_but_not_those_of_an_unfinished_turn_or_a_dead_letter():
    async def become(*topics):
        async def is_so():
            return await kept_topics(bus) == list(topics)

        return await until(is_so)

    class Half(Actor):
        @on
        async def begin(self, event: UserMessage | Noted) -> None:
            await self.publish(Moved("a", 1))
            if isinstance(event, Noted):
                raise InputError("no")

    async with temporary_bus(Half(), settings=quick_settings(bus={"retention_hours": 0.1 / 3600})) as bus:
        turn = await bus.publish(UserMessage(content="hello"))
        await bus.caught_up("half")
        await bus.publish(Noted())
        await bus.caught_up("half")
        await bus.publish(Anything())
        assert await become("user_message", "moved", "noted", "moved", "dead_letter")

        await bus.publish(AgentReply(content="done", agent="a"), turn=turn)
        assert await become("noted", "moved", "dead_letter")


@once
async def absentee():
    seen = SimpleNamespace()
    async with temporary_bus(settings=BRIEF) as bus:
        async with bus.running(Collector("gone")):
            with pytest.raises(InputError) as seen.while_running:
                await bus.admin.drop("gone")
        await bus.publish(Noted(1))
        await bus.publish(Anything())
        await until(lambda: "anything" not in topics_in_journal(bus))
        seen.held = topics_in_journal(bus)
        seen.warnings = (await bus.admin.report()).warnings
        async with connect(bus.home) as newcomer:
            seen.greeting = newcomer.admin.warnings[0]
        with pytest.raises(NotFoundError) as seen.mistyped:
            await bus.admin.drop("gonne")

        await bus.admin.drop("gone")
        await until(lambda: "noted" not in topics_in_journal(bus))
        seen.after_drop = topics_in_journal(bus), (await bus.admin.report()).warnings
    return seen


def test_a_subscriber_that_never_returns_keeps_only_its_own_events(absentee):
    assert absentee.held == ["noted"]


def test_a_subscriber_that_never_returns_is_named(absentee):
    [warning] = absentee.warnings

    assert "'gone' is not running and holds 1 events" in warning
    assert "mnemobus bus drop gone" in absentee.greeting


def test_a_running_subscriber_cannot_be_dropped(absentee):
    assert absentee.while_running.match("Stop it first")


def test_dropping_a_mistyped_name_suggests_the_nearest(absentee):
    assert absentee.mistyped.match("Did you mean 'gone'")


def test_dropping_a_subscriber_frees_its_events(absentee):
    assert absentee.after_drop == ([], ())


@once
async def erased(bus, journal_folder):
    def quoting(record_id):
        return Anything([{"id": record_id, "text": "canary"}, {"id": "other", "text": "sparrow"}])

    async with bus.running(Forgetful()):
        record_id = await bus.publish(Noted(1, "canary"))
        reply_id = await bus.publish(Anything({"sources": [record_id], "text": "a canary, you said"}))
        await bus.publish(quoting(record_id))
        await bus.publish(Noted(2, "robin"), event_id="of-another-user", user="bob")
        assert files_holding(journal_folder, "canary")

        await bus.ask(Forget(ids=(record_id, "of-another-user")))
        with anyio.fail_after(5):
            async with bus.listen(Anything) as late:
                await bus.publish(quoting(record_id))
                cleaned = await late.receive()
    return SimpleNamespace(
        cleaned=cleaned,
        record_id=record_id,
        files={word: files_holding(journal_folder, word) for word in ("canary", "sparrow", "robin")},
        forgotten=await bus.admin.forgotten("default", [record_id, reply_id, "other"]),
    )


@pytest.mark.engines("nats")
def test_forgetting_erases_the_journal(erased):
    assert erased.files["canary"] == []


@pytest.mark.engines("nats")
def test_forgetting_spares_what_it_was_not_asked_for(erased):
    assert erased.files["sparrow"] and erased.files["robin"]
    assert erased.forgotten == [erased.record_id]


@pytest.mark.engines("nats")
def test_forgetting_keeps_late_copies_out(erased):
    assert [item["text"] for item in erased.cleaned.value] == ["", "sparrow"]


@pytest.fixture
def journal_folder(bus, engine, request):
    return request.getfixturevalue("nats").folder if engine == "nats" else bus.home.path


class Forgetful(Actor):
    @on
    async def forget(self, command: Forget) -> int:
        return 0


@once
async def overtaken(bus, journal_folder):
    class Worker(Actor):
        @on
        async def work(self, event: Moved) -> None:
            handled.append(event.number)
            await forgotten.wait()
            raise InputError("cannot do the canary")

    handled, forgotten = [], anyio.Event()
    async with bus.running(Forgetful()):
        async with bus.running(Worker()):
            running = await bus.publish(Moved("a", 1))
            await until(lambda: handled)
            await bus.ask(Forget(ids=(running,)))
            forgotten.set()
            await bus.caught_up("worker")
        await bus.ask(Forget(ids=(await bus.publish(Moved("canary", 2)),)))
        async with bus.running(Worker()):
            await bus.caught_up("worker")
    return SimpleNamespace(handled=handled, files=files_holding(journal_folder, "canary"))


@pytest.mark.engines("nats")
def test_a_forgotten_event_is_not_acted_on(overtaken):
    assert overtaken.handled == [1]


@pytest.mark.engines("nats")
def test_a_late_error_does_not_quote_a_forgotten_event(overtaken):
    assert overtaken.files == []


@once
async def delayed(bus, home):
    async with bus.running(Forgetful()):
        record_id = await bus.publish(Noted(1, "canary"))
        reader = driver.connect(bus.home.database("journal"), isolation_level=None)
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM events").fetchall()
        await bus.ask(Forget(ids=(record_id,)))
        warnings = (await bus.admin.report()).warnings
        reader.close()

        async def is_wiped():
            return not (await bus.admin.report()).warnings

        await until(is_wiped)
    return SimpleNamespace(warnings=warnings, files=files_holding(home, "canary"))


def test_a_reader_of_the_journal_that_delays_the_wipe_is_reported(delayed):
    assert "still in" in delayed.warnings[0]


def test_a_delayed_wipe_happens_once_the_reader_leaves(delayed):
    assert delayed.files == []


@once
async def large(bus, home):
    class Reader(Actor):
        start_from = "oldest"

        @on
        async def read(self, event: Noted) -> None:
            texts.append(event.text)

    texts, long = [], "the canary sings " * 10_000
    async with bus.running(Forgetful()):
        before = (await bus.admin.report()).journal_bytes
        event_id = await bus.publish(Noted(1, long))
        growth = (await bus.admin.report()).journal_bytes - before
        async with bus.running(Reader()):
            await bus.caught_up("reader")
        assert files_holding(home, "canary")
        await bus.ask(Forget(ids=(event_id,)))
    return SimpleNamespace(texts=texts, long=long, growth=growth, files=files_holding(home, "canary"))


def test_a_large_event_is_stored_small(large):
    assert large.growth < len(large.long) / 10


def test_a_large_event_comes_back_whole(large):
    assert large.texts == [large.long]


def test_a_large_event_can_be_forgotten(large):
    assert large.files == []
