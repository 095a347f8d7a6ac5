"""Real processes, killed, frozen and starved of disk."""

import base64
import random
import resource
import signal
import sys
from types import SimpleNamespace

import anyio
import psutil
import pytest

from mnemobus.bus import StorageError, connect
from tests.support import faults
from tests.support.events import Collector, Moved, Noted, Ticked
from tests.support.installation import BARE, installation, wait_for
from tests.support.once import once
from tests.support.waiting import until

SINK = """
from mnemobus.bus import Actor, on

class Sink(Actor):
    @on("noted", "ticked", must_exist=False)
    async def take(self, event): ...
"""


@pytest.mark.long
def test_delivery_stays_exactly_once_in_order_through_kill_dash_nine():
    audit = faults.run(rounds=15, seed=3)

    assert set(audit.kills) == set(faults.VICTIMS) and audit.acknowledged > 500
    assert +audit.faults == {}


def test_the_audit_notices_each_kind_of_fault():
    audit = faults.Audit()
    credits = [faults.Credited("a", number, "s") for number in (1, 1)]
    faults.check(audit, ["acknowledged a 0", "handling a 1"], credits)

    assert +audit.faults == {"lost": 1, "out of order": 3, "effects twice": 1}


@once
async def frozen(tmp_path):
    """A subscriber is stopped while 300 MB are published, and then let go on."""
    (tmp_path / "sink.py").write_text(SINK)
    with installation(actors__skip=BARE, actors__plugins=tmp_path / "sink.py") as system:
        system.json("bus", "dead")
        sink, broker = (psutil.Process(system.actors()[name]["pid"]) for name in ("sink", "broker"))
        before = broker.memory_info().rss
        sink.send_signal(signal.SIGSTOP)
        async with connect(system.home) as bus, bus.running(healthy := Collector()):
            for number in range(1500):
                await bus.publish(Noted(number, "x" * 100_000))
                await bus.publish(Ticked(number, "x" * 100_000))
            await bus.caught_up("collector")
            lag, broker_growth = system.actors()["sink"]["lag"], broker.memory_info().rss - before

            sink.send_signal(signal.SIGCONT)
            await bus.caught_up("sink")
            return SimpleNamespace(
                seen_by_another=healthy.seen,
                lags=(lag, system.actors()["sink"]["lag"]),
                broker_growth=broker_growth,
                own_size=sink.memory_info().rss,
            )


def test_a_frozen_subscriber_holds_up_nobody(frozen):
    assert frozen.seen_by_another == list(range(1500))


def test_a_frozen_subscriber_costs_bounded_memory(frozen):
    assert frozen.broker_growth < 100e6 and frozen.own_size < 150e6


def test_a_frozen_subscriber_catches_up(frozen):
    assert frozen.lags == (1500, 0)


def noise(size):
    """Text that the journal cannot compress much."""
    return base64.b64encode(random.Random(size).randbytes(size)).decode()[:size]


@once
async def full_disk():
    """Events are published until the journal cannot grow, and one more once it can."""
    if sys.platform != "linux":
        pytest.skip("limits another process's file size with prlimit")
    with installation(actors__skip=BARE) as system:
        system.json("bus", "dead")
        broker, unlimited = system.actors()["broker"]["pid"], resource.RLIM_INFINITY
        async with connect(system.home) as bus, bus.running(collector := Collector()):
            resource.prlimit(broker, resource.RLIMIT_FSIZE, (1_000_000, unlimited))
            acknowledged = []
            with pytest.raises(StorageError) as raised:
                for number in range(1000):
                    await bus.publish(Noted(number, noise(20_000)))
                    acknowledged.append(number)
            refused = system.json("bus", "publish", "noted", f'{{"text": "{noise(90_000)}"}}', status=1)

            resource.prlimit(broker, resource.RLIMIT_FSIZE, (unlimited, unlimited))
            await bus.publish(Noted(-1))
            await bus.caught_up("collector")
        restarts = system.actors()["broker"]["restarts"]
    return SimpleNamespace(
        raised=raised, refused=refused, acknowledged=acknowledged, seen=collector.seen, restarts=restarts
    )


def test_a_full_disk_fails_publish_clearly(full_disk):
    assert full_disk.raised.match(r"disk may be full.*make room") and full_disk.refused["error"]["code"] == "storage"


def test_a_full_disk_loses_nothing_acknowledged(full_disk):
    assert full_disk.acknowledged and full_disk.seen == [*full_disk.acknowledged, -1]


def test_the_broker_recovers_from_a_full_disk_without_a_restart(full_disk):
    assert (full_disk.seen[-1], full_disk.restarts) == (-1, 0)


async def test_a_journal_deleted_under_a_running_broker_acknowledges_nothing_into_the_lost_file():
    with installation(actors__skip=BARE) as system:
        system.json("bus", "dead")
        async with connect(system.home) as bus, bus.running(collector := Collector()):
            await bus.publish(Moved("a", 1))
            await until(lambda: collector.seen)
            (system.home / "data" / "journal.db").unlink()
            await bus.publish(Moved("a", 2))
            await until(lambda: 2 in collector.seen)
            async with bus.running(late := Collector("late", "oldest")):
                await bus.caught_up("late")

    assert (collector.seen, late.seen) == ([1, 2], [2])


async def test_a_second_process_is_refused_a_name_until_its_holder_is_killed(tmp_path):
    (tmp_path / "own.py").write_text(SINK + "\nfrom mnemobus.bus import run_actors\nrun_actors(Sink())")
    with installation(actors__skip=BARE) as system:
        system.json("bus", "dead")

        def start():
            process = system.start(tmp_path / "own.py", program=sys.executable)
            return process, process.stderr.readline()

        first, _ = start()
        second, refusal = start()
        first.kill()
        first.communicate()
        async with connect(system.home) as bus:
            await bus.publish(Noted(1))
            assert wait_for(lambda: system.actors()["sink"]["state"] == "absent")
            third, welcome = start()
            with anyio.fail_after(20):
                await bus.caught_up("sink")
        third.terminate()

        assert (second.communicate()[1], second.returncode, f"held by process {first.pid}" in refusal) == ("", 1, True)
        assert (welcome, third.communicate()[1], third.returncode) == ("Ready: sink\n", "", 0)
