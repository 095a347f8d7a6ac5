import inspect

import anyio


async def until(condition, seconds=30):
    """Return the first true value of a condition, which may be async."""
    with anyio.fail_after(seconds):
        while True:
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
            await anyio.sleep(0.005)
