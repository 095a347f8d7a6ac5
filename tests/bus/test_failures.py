import sys
from types import SimpleNamespace

import anyio
import pytest

from mnemobus.bus import Actor, ActorFailedError, InputError, NotFoundError, UnavailableError, on
from mnemobus.bus.testing import temporary_bus
from mnemobus.schemas import DeadLetter
from tests.support.events import Anything, Charge, Collector, Double, Moved, Noted
from tests.support.once import once
from tests.support.settings import quick_settings
from tests.support.waiting import until

pytestmark = pytest.mark.engines("nats")


class Flaky(Actor):
    def __init__(self):
        self.broken, self.calls = True, 0

    @on
    async def handle(self, event: Noted | Charge) -> int:
        self.calls += 1
        if self.broken:
            raise ValueError("out of paper")
        return 7


async def test_a_handler_that_always_raises_makes_a_dead_letter_for_its_actor_alone(bus):
    async with bus.running(flaky := Flaky(), healthy := Collector()), bus.listen(DeadLetter) as notices:
        event_id = await bus.publish(Noted(1))
        notice = await notices.receive()
        [dead] = await bus.admin.dead_letters()
        assert (dead.event_id, dead.actor, dead.error) == (event_id, "flaky", "ValueError: out of paper")
        assert (notice.event_id, flaky.calls) == (event_id, 3)

        flaky.broken = False
        assert await bus.admin.retry(event_id) == ["flaky"]
        await bus.caught_up("flaky")
        await bus.caught_up("collector")

    assert (flaky.calls, healthy.seen) == (4, [1])
    assert await bus.admin.dead_letters() == []
    with pytest.raises(NotFoundError, match="bus dead"):
        await bus.admin.retry(event_id)


async def test_the_asker_gets_a_typed_error_until_a_retry_clears_it(bus):
    async with bus.running(flaky := Flaky()):
        for _ in range(2):
            with pytest.raises(ActorFailedError, match=r"out of paper.*bus retry order-1"):
                await bus.ask(Charge(1), event_id="order-1")
        assert flaky.calls == 3
        flaky.broken = False
        await bus.admin.retry("order-1")

        assert await bus.ask(Charge(1), event_id="order-1") == 7


async def test_only_the_actor_that_failed_retries(bus):
    class Asker(Actor):
        @on
        async def move(self, event: Moved) -> None:
            asked.append(event.number)
            await self.ask(Charge(1))

    asked = []
    async with bus.running(flaky := Flaky(), Asker()):
        await bus.publish(Moved("a", 1))
        await bus.caught_up("asker")

    assert (asked, flaky.calls) == ([1], 3)
    assert {dead.actor for dead in await bus.admin.dead_letters()} == {"asker", "flaky"}


async def test_a_refusal_is_an_answer_rather_than_a_dead_letter(bus):
    class Strict(Actor):
        @on
        async def charge(self, command: Charge) -> int:
            raise InputError("The amount must be positive.")

    async with bus.running(Strict()):
        with pytest.raises(InputError, match="must be positive"):
            await bus.ask(Charge(-1))

    assert await bus.admin.dead_letters() == []


async def test_a_handler_that_never_returns_or_exits_does_not_block_its_key_for_ever(bus):
    class Hanging(Actor):
        @on(timeout=0.05)
        async def move(self, event: Moved) -> None:
            if event.number == 0:
                await anyio.sleep_forever()
            if event.number == 1:
                sys.exit(1)
            done.append(event.number)

    done = []
    async with bus.running(Hanging()):
        for number in range(3):
            await bus.publish(Moved("a", number))
        await bus.caught_up("hanging")

    hung, exited = await bus.admin.dead_letters()
    assert done == [2]
    assert "did not return within 0.05 s" in hung.error
    assert "SystemExit" in exited.error


@once
async def rally():
    class Left(Actor):
        @on
        async def hit(self, event: Noted) -> None:
            await self.publish(Moved("ball", event.number + 1))

    class Right(Actor):
        @on
        async def hit(self, event: Moved) -> None:
            await self.publish(Noted(event.number + 1))

    settings = quick_settings(bus={"max_depth": 10})
    async with temporary_bus(Left(), Right(), collector := Collector(), settings=settings) as bus:
        await bus.publish(Noted(0))
        [dead] = await until(bus.admin.dead_letters)
        await bus.caught_up("collector")
    return SimpleNamespace(seen=collector.seen, dead=dead)


def test_two_actors_that_answer_each_other_for_ever_are_stopped(rally):
    assert sorted(rally.seen) == list(range(11))


def test_a_chain_that_goes_too_deep_is_reported(rally):
    assert "bus.max_depth (10)" in rally.dead.error


class Odd(Actor):
    @on
    async def double(self, query: Double) -> int:
        return "two" if query.number else 1 // 0


async def test_a_failed_query_raises_at_the_asker(bus):
    async with bus.running(Odd()):
        with pytest.raises(ActorFailedError, match="odd failed on double: ZeroDivisionError"):
            await bus.ask(Double(0))


async def test_a_reply_of_the_wrong_type_is_named(bus):
    async with bus.running(Odd()):
        with pytest.raises(InputError, match="odd answered double with the wrong type"):
            await bus.ask(Double(1))


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("x" * 70_000, "over the limit of 65,536"),
        (nested(100), "nested more than 64"),
        (nested(20_000), "nested more than 64"),
        ("\udcff", "not valid UTF-8"),
        (object(), "cannot be written as JSON"),
    ],
    ids=["large", "deep", "deeper than the stack", "surrogate", "object"],
)
async def test_an_event_that_the_bus_cannot_carry_is_refused_at_the_sender(value, message):
    async with temporary_bus(settings=quick_settings(bus={"max_event_bytes": 65_536})) as bus:
        with pytest.raises(InputError, match=message):
            await bus.publish(Anything(value))
        await bus.publish(Anything(["[" * 500, [[]] * 500]))

        assert (await bus.admin.report()).head == 1


async def test_a_background_task_that_raises_ends_the_actor_with_its_error(bus):
    class Poller(Actor):
        async def setup(self):
            self.spawn(self.poll)

        async def poll(self):
            raise OSError("device gone")

    with pytest.raises(OSError, match="device gone"):
        async with bus.running(Poller()):
            await anyio.sleep_forever()


async def test_a_wait_that_nothing_can_end_is_refused(bus):
    async def ask():
        with pytest.raises(UnavailableError, match="'flaky' was dropped"):
            await bus.ask(Charge(1))

    async with bus.running(Flaky()):
        pass
    with anyio.fail_after(10):
        async with anyio.create_task_group() as tasks, bus.listen(Charge) as sent:
            tasks.start_soon(ask)
            await sent.receive()
            await bus.admin.report()
            await bus.admin.drop("flaky")
        with pytest.raises(NotFoundError, match="no event 'never'"):
            await bus.end_of_turn("never", Noted)


async def test_a_discarded_dead_letter_is_gone_for_good(bus):
    async with bus.running(flaky := Flaky()):
        event_id = await bus.publish(Noted())
        await until(bus.admin.dead_letters)
        assert await bus.admin.discard(event_id) == ["flaky"]
        await bus.caught_up("flaky")

    assert (await bus.admin.dead_letters(), flaky.calls) == ([], 3)
