import random
from contextlib import closing, suppress
from types import SimpleNamespace

import anyio
import pytest

from mnemobus.bus import Actor, InputError, NameTakenError, UnavailableError, connect, on
from mnemobus.bus.home import Home
from mnemobus.bus.sqlite import driver
from mnemobus.bus.streams import WINDOW_EVENTS
from mnemobus.bus.testing import broker_thread, temporary_bus
from mnemobus.schemas import Event, RawEvent, Settings
from tests.support.events import Charge, Collector, Double, Doubler, Moved, Noted, Ticked
from tests.support.installation import wait_for
from tests.support.once import once
from tests.support.waiting import until


async def publish_all(bus, events):
    async with anyio.create_task_group() as tasks:
        for event in events:
            tasks.start_soon(bus.publish, event)


@pytest.mark.engines("nats")
async def test_a_subscriber_gets_what_was_published_while_it_was_away(bus):
    async with bus.running(first := Collector()):
        await bus.publish(Noted(1))
        await bus.caught_up("collector")
    await bus.publish(Noted(2))
    async with bus.running(second := Collector()):
        await bus.caught_up("collector")

    assert (first.seen, second.seen) == ([1], [2])


@pytest.mark.engines("nats")
async def test_a_new_subscriber_starts_from_now_or_from_the_oldest_event(bus):
    await bus.publish(Noted(1))
    async with bus.running(now := Collector("now"), oldest := Collector("oldest", "oldest")):
        await bus.publish(Noted(2))
        await bus.caught_up("now")
        await bus.caught_up("oldest")

    assert (now.seen, oldest.seen) == ([2], [1, 2])


@pytest.mark.engines("nats")
async def test_an_id_is_journaled_once(bus):
    async with bus.running(collector := Collector()):
        for number in (1, 2):
            await bus.publish(Noted(number), event_id="same")
        await bus.caught_up("collector")

    assert collector.seen == [1]


@once
async def ledger(bus):
    class Ledger(Actor):
        concurrency = 4

        @on
        async def move(self, event: Moved) -> None:
            busy.append(event.account)
            widths.append((len(busy), len(set(busy))))
            for _ in range(rng.randrange(5)):
                await anyio.lowlevel.checkpoint()
            handled.setdefault(event.account, []).append(event.number)
            busy.remove(event.account)

    rng, busy, widths, handled = random.Random(1), [], [], {}
    async with bus.running(Ledger()):
        await publish_all(bus, [Moved(f"a{number % 7}", number) for number in range(700)])
        await bus.caught_up("ledger")
    return SimpleNamespace(handled=handled, widths=widths)


@pytest.mark.engines("nats")
def test_events_keep_their_order_within_a_key(ledger):
    assert ledger.handled == {f"a{key}": list(range(key, 700, 7)) for key in range(7)}
    assert all(running == distinct for running, distinct in ledger.widths)


@pytest.mark.engines("nats")
def test_events_run_side_by_side_across_keys(ledger):
    assert max(ledger.widths) == (4, 4)


@pytest.mark.engines("nats")
async def test_a_stuck_handler_with_a_long_backlog_holds_back_no_other_handler(bus):
    class Mixed(Actor):
        @on
        async def stuck(self, event: Moved) -> None:
            await release.wait()

        @on
        async def control(self, event: Noted) -> None:
            release.set()

    release = anyio.Event()
    async with bus.running(Mixed()):
        await publish_all(bus, [Moved("one", number) for number in range(WINDOW_EVENTS + 600)])
        await bus.publish(Noted())
        with anyio.fail_after(20):
            await bus.caught_up("mixed")

    assert release.is_set()


@pytest.mark.engines("nats")
async def test_only_the_unfinished_event_comes_again_after_a_stop(bus):
    class Picky(Collector):
        @on
        async def collect(self, event: Noted) -> None:
            if event.number == 1:
                await anyio.sleep_forever()
            self.seen.append(event.number)

    async with bus.running(picky := Picky()):
        await publish_all(bus, [Noted(number) for number in range(4)])
        await until(lambda: len(picky.seen) == 3)
    async with bus.running(again := Collector()):
        await bus.caught_up("collector")

    assert again.seen == [1]


@pytest.mark.engines("nats")
async def test_a_handler_that_runs_again_repeats_no_finished_command(bus):
    class Bank(Actor):
        @on
        async def charge(self, command: Charge) -> int:
            charges.append(command.amount)
            return len(charges)

    class Shop(Actor):
        @on
        async def sell(self, event: Noted) -> None:
            receipts.append([await self.ask(Charge(amount), step=f"item:{amount}") for amount in (5, 7)])
            if len(receipts) == 1:
                raise RuntimeError("after the charges")

    charges, receipts = [], []
    async with bus.running(Bank(), Shop()):
        await bus.publish(Noted())
        await bus.caught_up("shop")

    assert charges == [5, 7]
    assert receipts == [[1, 2], [1, 2]]


@pytest.mark.engines("nats")
async def test_two_sends_with_one_step_are_an_error_rather_than_a_silent_drop(bus):
    class Careless(Actor):
        @on
        async def twice(self, command: Charge) -> int:
            await self.publish(Noted(1))
            await self.publish(Noted(2))

    async with bus.running(Careless()):
        with pytest.raises(InputError, match="twice from one handler with the same step"):
            await bus.ask(Charge(1))


@pytest.mark.engines("nats")
async def test_the_runtime_fills_in_the_envelope_from_the_event_being_handled(bus):
    class Relay(Actor):
        @on
        async def relay(self, event: Noted) -> None:
            await self.publish(Moved("a", event.number))

    async with bus.running(Relay()), bus.listen("moved") as events:
        cause = await bus.publish(Noted(3), user="ada", session="s1")
        envelope = (await events.receive()).envelope

    assert (envelope.source, envelope.user, envelope.session) == ("relay", "ada", "s1")
    assert (envelope.cause, envelope.depth, envelope.key) == (cause, 1, "ada/a")


@pytest.mark.engines("nats")
async def test_a_pattern_gets_the_events_that_no_typed_handler_takes(bus):
    class Audit(Actor):
        @on("*ed")
        async def rest(self, event: RawEvent) -> None:
            seen.append((event.topic, event.body["number"]))

        @on
        async def typed(self, event: Noted) -> None:
            seen.append(("typed", event.number))

    seen = []
    async with bus.running(Audit()):
        for event in (Noted(1), Moved("a", 2), Ticked(3)):
            await bus.publish(event)
        await until(lambda: len(seen) == 3)

    assert sorted(seen) == [("moved", 2), ("ticked", 3), ("typed", 1)]


@once
async def clock(bus):
    class Clock(Actor):
        @on
        async def tick(self, signal: Ticked) -> None:
            ticks.append(signal.number)

    ticks = []
    async with bus.running(Clock()):
        for number in range(5000):
            await bus.publish(Ticked(number))
        await until(lambda: len(ticks) == 5000)
    return SimpleNamespace(ticks=ticks, head=(await bus.admin.report()).head)


@pytest.mark.engines("nats")
def test_signals_arrive_in_order_from_the_first(clock):
    assert clock.ticks == list(range(5000))


@pytest.mark.engines("nats")
def test_signals_are_not_journaled(clock):
    assert clock.head == 0


@pytest.mark.engines("nats")
async def test_a_request_that_nobody_serves_fails_by_name(bus):
    for request, topic in ((Double(1), "double"), (Charge(1), "charge")):
        with anyio.fail_after(5), pytest.raises(UnavailableError, match=f"No actor serves '{topic}'"):
            await bus.ask(request)


@pytest.mark.engines("nats")
async def test_a_query_waits_for_a_restarting_actor_until_its_deadline(bus):
    async with bus.running(Doubler()):
        assert await bus.ask(Double(1)) == 2
    with pytest.raises(UnavailableError, match="No reply to double came within"):
        await bus.ask(Double(2), timeout=0.05)

    async def ask():
        answers.append(await bus.ask(Double(21)))

    answers = []
    async with anyio.create_task_group() as tasks, bus.listen(Double) as asked:
        tasks.start_soon(ask)
        await asked.receive()
        async with bus.running(Doubler()):
            await until(lambda: answers)

    assert answers == [42]


@pytest.mark.engines("nats")
async def test_ask_all_gathers_every_handlers_reply(bus):
    class Till(Actor):
        def __init__(self, name, fee):
            self.name, self.fee = name, fee

        @on
        async def charge(self, command: Charge) -> int:
            return command.amount + self.fee

    async with bus.running(Till("a", 1), Till("b", 2)):
        assert await bus.ask_all(Charge(10)) == {"a": 11, "b": 12}


@pytest.mark.engines("nats")
async def test_one_connection_holds_a_name_at_a_time(bus, home):
    class Lone(Collector):
        runs_alone = True

    async with connect(home, settings=bus.settings) as other:
        async with bus.running(Lone()):
            with pytest.raises(NameTakenError, match="'collector' is held by process"):
                async with other.running(Lone()):
                    pass
        await bus.admin.report()
        async with other.running(heir := Collector()):
            await bus.publish(Noted(1))
            await bus.caught_up("collector")

    assert heir.seen == [1]


@pytest.mark.parametrize("replacement", ["kept", "deleted", "older copy"])
async def test_a_live_subscriber_rides_out_a_broker_restart_whatever_became_of_the_journal(home, replacement):
    place, settings = Home(home), Settings()
    broker = broker_thread(place, settings)
    broker.__enter__()
    async with connect(place) as bus, bus.running(collector := Collector()):
        await bus.admin.snapshot(str(home / "copy"))
        await publish_all(bus, [Moved("a", number) for number in range(50)])
        await bus.caught_up("collector")
        broker.__exit__(None, None, None)
        if replacement == "deleted":
            place.database("journal").unlink()
        elif replacement == "older copy":
            (home / "copy" / "journal.db").replace(place.database("journal"))
        with broker_thread(place, settings):
            await bus.publish(Moved("a", 50))
            await until(lambda: 50 in collector.seen)

    assert collector.seen == list(range(51))


async def test_a_client_gives_up_on_an_absent_broker_with_the_fix(home):
    with pytest.raises(UnavailableError, match="mnemobus serve"):
        async with connect(home, patience=0.1):
            pass


async def test_a_home_with_a_long_path_still_keeps_its_sockets(home):
    deep = home / ("很长的目录" * 12)
    async with temporary_bus(Doubler(), home=deep) as bus:
        assert await bus.ask(Double(4)) == 8
        assert (deep / "run" / "bus.sock").is_socket()
        assert (deep / "run").stat().st_mode & 0o777 == 0o700


async def test_an_event_whose_acknowledgement_crosses_a_broker_restart_is_not_handled_again(home):
    class Gated(Collector):
        @on
        async def collect(self, event: Moved) -> None:
            started.set()
            await finish.wait()
            self.seen.append(event.number)

    started, finish = anyio.Event(), anyio.Event()
    place, settings = Home(home), Settings()
    broker = broker_thread(place, settings)
    broker.__enter__()
    async with connect(place) as bus, bus.running(gated := Gated()):
        await bus.publish(Moved("a", 1))
        await started.wait()
        first_welcome = bus._link.welcome
        broker.__exit__(None, None, None)
        finish.set()
        await until(lambda: gated.seen)
        with broker_thread(place, settings), closing(driver.connect(place.database("journal"))) as journal:
            await until(lambda: bus._link.welcome is not first_welcome)
            # With the event loop held up, the old batch and the acknowledgement's result arrive together.
            with suppress(TimeoutError):
                wait_for(lambda: journal.execute("SELECT position FROM subscribers").fetchone()[0], 1)
            await bus.publish(Moved("a", 2))
            await bus.caught_up("collector")

    assert gated.seen == [1, 2]


@pytest.mark.engines("nats")
async def test_a_slow_signal_handler_keeps_only_the_newest_of_a_backlog(bus):
    class Slow(Actor):
        @on
        async def tick(self, signal: Ticked) -> None:
            await release.wait()
            ticks.append(signal.number)

    ticks, release = [], anyio.Event()
    async with bus.running(Slow(), Doubler()):
        for number in range(100):
            await bus.publish(Ticked(number, "x" * 1_000_000))
            await bus.ask(Double(0))
        release.set()
        await until(lambda: 99 in ticks)

    assert len(ticks) < 40


@pytest.mark.engines("nats")
async def test_a_handler_can_go_on_waiting_for_a_command_after_a_timeout(bus):
    class Till(Actor):
        @on
        async def charge(self, command: Charge) -> int:
            await timed_out.wait()
            return 5

    class Patient(Collector):
        @on
        async def collect(self, event: Noted) -> None:
            with suppress(UnavailableError):
                await self.ask(Charge(1), timeout=0.01)
            timed_out.set()
            self.seen.append(await self.ask(Charge(1)))

    timed_out = anyio.Event()
    async with bus.running(Till(), patient := Patient()):
        await bus.publish(Noted())
        await bus.caught_up("collector")

    assert patient.seen == [5]


@pytest.mark.engines("nats")
async def test_a_type_can_choose_its_topic(bus):
    class Task(Event):
        topic_name = "acme_task"

    async with bus.listen("acme_*") as events:
        await bus.publish(Task())

        assert (await events.receive()).topic == "acme_task"
