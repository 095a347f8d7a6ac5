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


async def test_a_subscriber_that_never_returns_keeps_only_its_own_events_and_is_named():
    async with temporary_bus(settings=BRIEF) as bus:
        async with bus.running(Collector("gone")):
            with pytest.raises(InputError, match="Stop it first"):
                await bus.admin.drop("gone")
        await bus.publish(Noted(1))
        await bus.publish(Anything())
        await until(lambda: topics_in_journal(bus) == ["noted"])

        [warning] = (await bus.admin.report()).warnings
        assert "'gone' is not running and holds 1 events" in warning
        async with connect(bus.home) as newcomer:
            assert "mnemobus bus drop gone" in newcomer.admin.warnings[0]
        with pytest.raises(NotFoundError, match="Did you mean 'gone'"):
            await bus.admin.drop("gonne")

        await bus.admin.drop("gone")
        await until(lambda: topics_in_journal(bus) == [])
        assert (await bus.admin.report()).warnings == ()


@pytest.mark.engines("nats")
async def test_forgetting_erases_the_journal_and_keeps_late_copies_out(bus, journal_folder):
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

    assert files_holding(journal_folder, "canary") == []
    assert files_holding(journal_folder, "sparrow") and files_holding(journal_folder, "robin")
    assert [item["text"] for item in cleaned.value] == ["", "sparrow"]
    assert await bus.admin.forgotten("default", [record_id, reply_id, "other"]) == [record_id]


@pytest.fixture
def journal_folder(bus, engine, request):
    return request.getfixturevalue("nats").folder if engine == "nats" else bus.home.path


class Forgetful(Actor):
    @on
    async def forget(self, command: Forget) -> int:
        return 0


@pytest.mark.engines("nats")
async def test_a_forgotten_event_is_not_acted_on_and_a_late_error_does_not_quote_it(bus, journal_folder):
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

    assert (handled, files_holding(journal_folder, "canary")) == ([1], [])


async def test_a_reader_of_the_journal_delays_the_wipe_and_is_reported(bus, home):
    async with bus.running(Forgetful()):
        record_id = await bus.publish(Noted(1, "canary"))
        reader = driver.connect(bus.home.database("journal"), isolation_level=None)
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM events").fetchall()
        await bus.ask(Forget(ids=(record_id,)))
        assert "still in" in (await bus.admin.report()).warnings[0]
        reader.close()

        async def is_wiped():
            return not (await bus.admin.report()).warnings

        await until(is_wiped)

    assert files_holding(home, "canary") == []


async def test_a_large_event_is_stored_small_comes_back_whole_and_can_be_forgotten(bus, home):
    class Reader(Actor):
        start_from = "oldest"

        @on
        async def read(self, event: Noted) -> None:
            texts.append(event.text)

    texts, long = [], "the canary sings " * 10_000
    async with bus.running(Forgetful()):
        before = (await bus.admin.report()).journal_bytes
        event_id = await bus.publish(Noted(1, long))
        assert (await bus.admin.report()).journal_bytes - before < len(long) / 10
        async with bus.running(Reader()):
            await bus.caught_up("reader")
        assert texts == [long] and files_holding(home, "canary")
        await bus.ask(Forget(ids=(event_id,)))

    assert files_holding(home, "canary") == []
