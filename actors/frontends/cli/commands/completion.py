"""`completion`."""

from argcomplete.shell_integration import shellcode

from mnemobus.actors.frontends.cli.invocation import Invocation
from mnemobus.actors.frontends.cli.output import Result


async def show(invocation: Invocation) -> Result:
    # Not as a result's text, which would have the script's own control characters spelled out.
    print(shellcode(["mnemobus"], shell=invocation.options.shell))
    return Result()
