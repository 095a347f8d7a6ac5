"""The limit: blocking pyzmq through libzmq's own proxy, with three ready-made frames and no decoding."""

import tempfile
from multiprocessing.synchronize import Semaphore

import zmq

from benchmarks.speed.common import BURST, PAYLOAD, counter, other_process, per_second, round_trip_ms, wait

_ENVELOPE, _BODY = b"e" * 200, PAYLOAD.encode()
_MORE = int(zmq.SNDMORE)


def _send(socket: zmq.Socket, topic: bytes) -> None:
    # Frame by frame: send_multipart and recv_multipart are several times slower.
    socket.send(topic, _MORE)
    socket.send(_ENVELOPE, _MORE)
    socket.send(_BODY)


def _topic(socket: zmq.Socket) -> bytes:
    return (socket.recv(), socket.recv(), socket.recv())[0]


def _context() -> zmq.Context:
    context = zmq.Context()
    context.sndhwm = context.rcvhwm = context.linger = 0
    return context


def _proxy(progress: Semaphore, folder: str) -> None:
    context = _context()
    inbound, outbound = context.socket(zmq.XSUB), context.socket(zmq.XPUB)
    inbound.bind(f"ipc://{folder}/in")
    outbound.bind(f"ipc://{folder}/out")
    progress.release()
    zmq.proxy(inbound, outbound)


def _connect(context: zmq.Context, folder: str, *topics: bytes) -> tuple[zmq.Socket, zmq.Socket]:
    publisher, subscriber = context.socket(zmq.PUB), context.socket(zmq.SUB)
    publisher.connect(f"ipc://{folder}/in")
    subscriber.connect(f"ipc://{folder}/out")
    for topic in topics:
        subscriber.subscribe(topic)
    return publisher, subscriber


def _receive(progress: Semaphore, folder: str) -> None:
    publisher, subscriber = _connect(_context(), folder, b"event", b"ping")
    count = counter(progress)
    progress.release()
    while True:
        if _topic(subscriber) == b"ping":
            _send(publisher, b"pong")
        else:
            count()


async def measure() -> dict[str, float]:
    with (
        tempfile.TemporaryDirectory() as folder,
        other_process(_proxy, folder),
        other_process(_receive, folder) as progress,
    ):
        context = _context()
        publisher, subscriber = _connect(context, folder, b"pong")
        # The first messages are lost until the subscriptions have spread.
        while not subscriber.poll(50):
            _send(publisher, b"ping")
        while subscriber.poll(100):
            _topic(subscriber)

        async def burst() -> None:
            for _ in range(BURST):
                _send(publisher, b"event")
            wait(progress)

        async def trip() -> None:
            _send(publisher, b"ping")
            _topic(subscriber)

        figures = {"transient/s": await per_second(burst), "transient ms": await round_trip_ms(trip)}
        context.destroy()
        return figures
