"""Starts, reuses and kills worker processes."""

import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Collection, Hashable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from subprocess import DEVNULL

import anyio
import msgspec
from anyio.abc import Process, SocketStream, UNIXSocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from mnemobus.actors.skills.workers import messages
from mnemobus.bus.supervision import describe_exit

_IDLE_SECONDS = 120.0
_LONGEST_LINE = 32 << 20
_decode = msgspec.json.Decoder(messages.FromWorker).decode


class WorkerDied(Exception):
    """Its message says how."""


@dataclass(eq=False)
class Worker:
    process: Process
    stream: SocketStream
    lines: BufferedByteReceiveStream
    code: Hashable
    """Which file it has loaded, at which version. No other file's skills share it."""
    is_reusable: bool = False
    idle_since: float = 0.0

    async def send(self, message: messages.ToWorker) -> None:
        # If it has died, the next `receive` says how.
        with suppress(anyio.BrokenResourceError):
            await self.stream.send(msgspec.json.encode(message) + b"\n")

    async def receive(self) -> messages.FromWorker:
        try:
            message: messages.FromWorker = _decode(await self.lines.receive_until(b"\n", _LONGEST_LINE))
        except (anyio.IncompleteRead, anyio.BrokenResourceError, anyio.DelimiterNotFound, msgspec.DecodeError):
            with anyio.move_on_after(1):
                await self.process.wait()
            raise WorkerDied(describe_exit(self.process.returncode or 0)) from None
        return message

    async def kill(self) -> None:
        # The whole group, so that whatever the skill started goes too.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        with anyio.CancelScope(shield=True):
            await self.stream.aclose()
            await self.process.aclose()


class Workers:
    def __init__(self, max_workers: int, hidden_variables: Collection[str]) -> None:
        self._environment = {name: value for name, value in os.environ.items() if name not in hidden_variables}
        self._max_workers = max_workers
        self._slots = anyio.Semaphore(max_workers)
        self._idle: list[Worker] = []
        self._has_idle = anyio.Event()

    @asynccontextmanager
    async def borrow(self, code: Hashable) -> AsyncIterator[Worker]:
        """Yield a worker. Unless the block marks it as reusable, it is killed afterwards."""
        async with self._slots:
            alive = (idle for idle in reversed(self._idle) if idle.code == code and idle.process.returncode is None)
            if worker := next(alive, None):
                self._idle.remove(worker)
            worker = worker or await _start(code, self._environment)
            worker.is_reusable = False
            try:
                yield worker
            finally:
                if worker.is_reusable:
                    worker.idle_since = anyio.current_time()
                    self._idle.append(worker)
                    self._has_idle.set()
                    if len(self._idle) > self._max_workers:
                        await self._idle.pop(0).kill()
                else:
                    await worker.kill()

    async def retire_idle(self) -> None:
        """Run for ever, giving back the memory of workers that nobody has needed for a while."""
        while True:
            if not self._idle:
                self._has_idle = anyio.Event()
                await self._has_idle.wait()
            elif anyio.current_time() < (due := self._idle[0].idle_since + _IDLE_SECONDS):
                await anyio.sleep_until(due)
            else:
                await self._idle.pop(0).kill()

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().kill()


async def _start(code: Hashable, environment: dict[str, str]) -> Worker:
    ours, theirs = socket.socketpair()
    with theirs, anyio.CancelScope(shield=True):
        # What a skill prints is dropped: the log must hold none of a user's text.
        process = await anyio.open_process(
            [sys.executable, "-P", "-m", "mnemobus.actors.skills.workers.process", str(theirs.fileno())],
            env=environment,
            stdout=DEVNULL,
            stderr=DEVNULL,
            pass_fds=(theirs.fileno(),),
            start_new_session=True,
        )
        stream = await UNIXSocketStream.from_socket(ours)
    return Worker(process, stream, BufferedByteReceiveStream(stream), code)
