import inspect
import time

import anyio


async def until(condition, seconds=20):
    """Return the first true value of a condition, which may be async."""
    with anyio.fail_after(seconds):
        while True:
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
            await anyio.sleep(0.005)


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {inspect.getsource(condition)}"
        time.sleep(0.02)
    return value
