"""`mnemobus hook`. Whatever happens, it exits with 0 and in time: any other status may block the person's prompt."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mnemobus.actors.frontends.cli.parser import parse

_SECONDS_FOR_INPUT = 4.0
_SECONDS_TO_FINISH = 1.5


def run_hook(arguments: Sequence[str], bundled_config: Path | None) -> int:
    # Nothing else can end a read of standard input, a regular expression or a stuck disk.
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    signal.setitimer(signal.ITIMER_REAL, _SECONDS_FOR_INPUT)
    gc.disable()
    home = None
    try:
        options = parse(arguments)
        from mnemobus.actors.frontends.hooks.turns import Hook
        from mnemobus.bus.config import load_configuration
        from mnemobus.bus.home import Home

        home = Home(options.home)
        settings = load_configuration(home, options.config, bundled_config).settings
        signal.setitimer(signal.ITIMER_REAL, _SECONDS_FOR_INPUT)
        given = sys.stdin.buffer.read()
        signal.setitimer(signal.ITIMER_REAL, settings.capture.deadline_seconds + _SECONDS_TO_FINISH)
        Hook(home, settings, options.user, options.client, given, may_start=not options.no_start).run()
    except SystemExit:
        pass
    except BaseException as error:
        with suppress(Exception):
            problem = str(error) or type(error).__name__
            print(f"mnemobus hook: {problem}", file=sys.stderr)
            if home is not None:
                home.note_hook_problem(problem)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        gc.freeze()
        gc.enable()
    return 0
