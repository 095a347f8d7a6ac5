import os

import pytest


def require(condition, reason):
    """Skip on a user's machine what must run in CI."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
