from mnemobus.bus import Actor, on
from tests.support.chaos.events import Credited, Deposited, Stamp, witness


class Ledger(Actor):
    @on
    async def credit(self, deposit: Deposited) -> None:
        witness("handling", deposit.account, deposit.number)
        stamp = await self.ask(Stamp(deposit.account, deposit.number))
        witness("replied", deposit.account, deposit.number, stamp)
        await self.publish(Credited(deposit.account, deposit.number, stamp))
