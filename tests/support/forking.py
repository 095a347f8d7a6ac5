"""Runs commands in forks of a process that has already imported them.

Starting Python and importing take nine tenths of a short command's time. A fork is still a process
of its own, with its own arguments, environment, folder and streams.
"""

import gc
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

Launcher = Callable[[Sequence[str], bytes, Mapping[str, str], Path], subprocess.CompletedProcess[bytes]]
"""Takes a command line, its input, its environment and its folder, and returns once it has ended."""


@contextmanager
def fork_server() -> Iterator[Launcher]:
    ours, theirs = socket.socketpair()
    with theirs:
        server = subprocess.Popen([sys.executable, "-P", __file__], stdin=theirs)
    # It ends when its socket is closed.
    with server, ours:
        yield partial(_launch, ours)


def _launch(
    server: socket.socket, command: Sequence[str], stdin: bytes, env: Mapping[str, str], cwd: Path
) -> subprocess.CompletedProcess[bytes]:
    with ExitStack() as stack:
        given, stdout, stderr = streams = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(3)]
        given.write(stdin)
        given.seek(0)
        ours, theirs = map(stack.enter_context, socket.socketpair())
        socket.send_fds(server, [b"."], [file.fileno() for file in (*streams, theirs)])
        theirs.close()
        ours.sendall(json.dumps([command, env, str(cwd)]).encode())
        ours.shutdown(socket.SHUT_WR)
        status = ours.recv(16)
        stdout.seek(0)
        stderr.seek(0)
        if not status:
            raise AssertionError(f"{command} died without an exit status: {stderr.read()!r}")
        return subprocess.CompletedProcess(command, int(status), stdout.read(), stderr.read())


def _serve() -> None:
    commands = import_module("mnemobus.actors.frontends.cli.commands")
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        import_module(module.name)
    for name in ("mnemobus.actors.cli", "mnemobus.bus.hub", "mnemobus.bus.zeromq", "anyio._backends._asyncio"):
        import_module(name)
    _save_coverage()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        if os.fork() == 0:
            try:
                _become_command(descriptors)
            finally:
                # Not `os._exit`, where coverage would search the whole source for files that did not run.
                os.kill(os.getpid(), signal.SIGKILL)
        for descriptor in descriptors:
            os.close(descriptor)


def _become_command(descriptors: list[int]) -> None:
    from mnemobus.actors.cli import main

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    *streams, caller = descriptors
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    sys.stdin, sys.stdout, sys.stderr = (
        os.fdopen(number, mode, encoding="utf-8", closefd=False) for number, mode in enumerate("rww")
    )
    with os.fdopen(caller, "rb", closefd=False) as request:
        sys.argv, env, cwd = json.load(request)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    try:
        os.chdir(cwd)
        status = main()
    except SystemExit as leaving:
        status = leaving.code or 0
    except BaseException:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    _save_coverage()
    os.write(caller, b"%d" % status)


def _save_coverage() -> None:
    """Write the lines that ran since the last time, so that no fork writes those of the imports again."""
    if "coverage" in sys.modules and (measuring := sys.modules["coverage"].Coverage.current()):
        measuring._collector.flush_data()


if __name__ == "__main__":
    _serve()
