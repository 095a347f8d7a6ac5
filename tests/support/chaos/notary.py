import secrets

from mnemobus.bus import Actor, on
from tests.support.chaos.events import Stamp, witness


class Notary(Actor):
    @on
    async def stamp(self, command: Stamp) -> str:
        # Different every time, so that a second run of a finished command cannot hide.
        stamp = secrets.token_hex(6)
        witness("stamping", command.account, command.number, stamp)
        return stamp
