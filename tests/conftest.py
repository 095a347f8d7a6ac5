import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from mnemobus.bus.testing import temporary_bus
from tests.support.settings import quick_settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A developer's own settings must not reach the tests.
for name in [name for name in os.environ if name.startswith("MNEMOBUS_")]:
    del os.environ[name]


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture
def home():
    folder = Path(tempfile.mkdtemp(prefix="mb-")).resolve()
    yield folder / "home"
    shutil.rmtree(folder)


@pytest.fixture
async def bus(home):
    async with temporary_bus(home=home, settings=quick_settings()) as connected:
        yield connected
