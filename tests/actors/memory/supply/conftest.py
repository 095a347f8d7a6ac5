import pytest

from tests.actors.memory.supply.talk import in_project


@pytest.fixture
async def shop(user, tmp_path):
    (tmp_path / "shop/.git").mkdir(parents=True)
    async with in_project(user, tmp_path / "shop") as bus:
        yield bus


@pytest.fixture
async def blog(user, tmp_path):
    async with in_project(user, tmp_path / "blog") as bus:
        yield bus
