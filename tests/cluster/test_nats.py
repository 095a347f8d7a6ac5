import anyio
import pytest
import trustme

from mnemobus.bus import Actor, ConfigError, InputError, NameTakenError, UnavailableError, connect, on
from mnemobus.bus.hub import plan_processes
from tests.support.events import Charge, Double, Moved, Noted
from tests.support.servers import nats_servers
from tests.support.settings import quick_settings
from tests.support.system import built_in
from tests.support.waiting import until

on_nats = pytest.mark.parametrize("engine", ["nats"], indirect=True)


class Worker(Actor):
    def __init__(self, seen):
        self.seen, self.count, self.gate = seen, 0, None

    @on
    async def move(self, event: Moved) -> None:
        self.count += 1
        if self.gate:
            await self.gate.wait()
        self.seen.setdefault(event.account, []).append(event.number)

    @on
    async def answer(self, request: Charge | Double) -> int:
        return id(self)


@on_nats
async def test_copies_share_requests_and_take_partitions_and_a_heir_keeps_the_order(bus, home):
    seen, accounts = {}, "abcdefgh"
    first, second = Worker(seen), Worker(seen)

    async def move_all(number):
        for account in accounts:
            await bus.publish(Moved(account, number))

    async def is_shared():
        await move_all(len(seen.get("a", ())))
        await bus.caught_up("worker")
        return first.count and second.count

    async with connect(home, settings=bus.settings) as other, bus.running(first), other.running(second):
        await until(is_shared)
        for request in (Charge(1), Double(1)):
            assert {await bus.ask(request) for _ in range(80)} == {id(first), id(second)}
        done, second.gate, second.count = len(seen["a"]), anyio.Event(), 0
        await move_all(done)
        await until(lambda: second.count)
        # As if its process were killed: nothing is handed back.
        await other._link._server.nats.close()
        await move_all(done + 1)
        await bus.caught_up("worker")

    assert {account: list(dict.fromkeys(numbers)) for account, numbers in seen.items()} == {
        account: list(range(done + 2)) for account in accounts
    }


@on_nats
async def test_copies_need_nats_and_those_of_a_store_need_postgresql(bus, home):
    with pytest.raises(ConfigError, match="to name a NATS"):
        plan_processes(quick_settings(bus={"url": ""}, actors={"processes": {}, "copies": {"rest": 2}}), {"a": "a:A"})
    async with connect(home, settings=bus.settings) as other, bus.running(built_in("graph")):
        with pytest.raises(NameTakenError):
            async with other.running(built_in("graph")):
                pass


@pytest.mark.usefixtures("nats")
async def test_tls_a_password_and_the_servers_own_limit_on_size(home, tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for name in ("server", "client"):
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / f"{name}.pem")
    extra = f"""tls {{ cert_file: "{tmp_path}/server.pem", key_file: "{tmp_path}/server.pem"
        ca_file: "{tmp_path}/ca.pem", verify: true }}
        authorization {{ user: ada, password: "p@ss/word" }}"""
    with nats_servers(extra=extra) as server:
        files = {"ca_file": str(tmp_path / "ca.pem"), "cert_file": str(tmp_path / "client.pem")}
        right = {"url": server.url.replace("://", "://ada@"), "secret_env": "NATS_SECRET", **files}
        for secret, changes in (("wrong", {}), ("p@ss/word", {"ca_file": ""})):
            monkeypatch.setenv("NATS_SECRET", secret)
            with pytest.raises(ConfigError, match="Cannot use the NATS server"):
                async with connect(home, settings=quick_settings(bus=right | changes)):
                    pass
        async with connect(home, settings=quick_settings(bus=right)) as bus:
            await bus.publish(Noted(1, "x" * 1_000_000))
            with pytest.raises(InputError, match="max_payload"):
                await bus.publish(Noted(1, "x" * 1_100_000))
            assert "limited to 1,032,192 bytes" in (await bus.admin.report()).warnings[0]
    with pytest.raises(UnavailableError, match="nats-server runs there") as raised:
        async with connect(
            home, settings=quick_settings(bus={"url": server.url.replace("://", "://ada:hunter2@")}), patience=0.2
        ):
            pass
    assert "hunter2" not in str(raised.value)
