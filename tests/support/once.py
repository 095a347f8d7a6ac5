"""Lets several tests each make one claim about the same costly piece of work."""

import functools
import inspect

import pytest


def once(work):
    """Make a fixture that awaits `work` for the first test to ask, and gives the later ones the same result.

    Unlike a module-scoped fixture, `work` may take a test's own fixtures, such as `home` and `project`, and it runs
    again for each engine. They end with that first test, so the result must hold values, not paths or connections.
    """
    results, names = {}, list(inspect.signature(work).parameters)

    @functools.wraps(work)
    async def fixture(**fixtures):
        engine = fixtures["engine"]
        if engine not in results:
            results[engine] = await work(*(fixtures[name] for name in names))
        return results[engine]

    # With `anyio_backend`, a test that awaits nothing can use it.
    wanted = dict.fromkeys(["anyio_backend", "engine", *names])
    fixture.__signature__ = inspect.Signature(
        [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in wanted]
    )
    return pytest.fixture(fixture)
