"""What every contestant in the bus benchmark shares."""

import multiprocessing
import statistics
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from multiprocessing.synchronize import Semaphore

PAYLOAD = "x" * 300
BURST = 10_000
"""Events sent before waiting for the receiver to have handled them all, so that none is dropped."""
IN_FLIGHT = 100
TRIPS = 1000

_spawning = multiprocessing.get_context("spawn")


@contextmanager
def other_process(target: Callable[..., object], *arguments: object) -> Iterator[Semaphore]:
    """Run a receiver. It releases the semaphore once when it is ready, and once for each burst."""
    progress = _spawning.Semaphore(0)
    process = _spawning.Process(target=target, args=(progress, *arguments), daemon=True)
    process.start()
    try:
        wait(progress)
        yield progress
    finally:
        process.kill()
        process.join()


def wait(progress: Semaphore) -> None:
    if not progress.acquire(timeout=60):
        raise TimeoutError("The receiver did not get every event.")


def counter(progress: Semaphore) -> Callable[[], None]:
    count = 0

    def count_one() -> None:
        nonlocal count
        count += 1
        if count % BURST == 0:
            progress.release()

    return count_one


async def per_second(burst: Callable[[], Awaitable[object]], bursts: int = 3) -> float:
    return BURST / await _median_seconds(burst, bursts)


async def round_trip_ms(trip: Callable[[], Awaitable[object]]) -> float:
    return 1000 * await _median_seconds(trip, TRIPS)


async def _median_seconds(work: Callable[[], Awaitable[object]], repeats: int) -> float:
    durations = []
    for _ in range(repeats):
        started = time.perf_counter()
        await work()
        durations.append(time.perf_counter() - started)
    return statistics.median(durations)
