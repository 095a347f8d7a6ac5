"""One running system for a module, in which each test is a user of its own."""

import os
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from mnemobus.bus.ids import derived_id, new_id
from tests.support.scripted_model import ScriptedModel
from tests.support.system import running_system


@pytest.fixture(scope="module")
def without():
    """The actors that the module's system leaves out."""
    return ()


@pytest.fixture(scope="module")
def sections():
    """The settings of the module's system."""
    return {}


@pytest.fixture(scope="module")
def module_engines(request):
    """What TEST_ENGINE chooses. A module's system starts before any test's `engine` is set."""
    chosen, namespace, engines = os.environ.get("TEST_ENGINE", ""), f"t{new_id()}", {}
    if "nats" in chosen:
        engines["bus"] = {"url": request.getfixturevalue("nats").url, "partitions": 2}
    if "postgres" in chosen:
        engines["storage"] = {"url": request.getfixturevalue("postgres").url}
    return lambda name: {key: {**section, "namespace": namespace + name} for key, section in engines.items()}


@asynccontextmanager
async def _in_new_home(without, **sections):
    with tempfile.TemporaryDirectory(prefix="mb-") as folder:
        async with running_system(Path(folder).resolve() / "home", without, **sections) as bus:
            yield bus


@pytest.fixture(scope="module")
async def module_system(without, sections, module_engines):
    async with _in_new_home(without, **module_engines("a"), **sections) as bus:
        yield bus


@pytest.fixture(scope="module")
def module_model():
    with ScriptedModel() as server:
        yield server


@pytest.fixture(scope="module")
async def module_model_system(without, sections, module_engines, module_model):
    async with _in_new_home(without, model=module_model.settings, **module_engines("b"), **sections) as bus:
        yield bus


@pytest.fixture
async def user(module_system, request):
    """A new user of a system that has no language model."""
    return module_system.acting_as(derived_id(request.node.nodeid))


@pytest.fixture
def scripted(module_model):
    """The model that `model_user` talks to, with no script and no requests yet."""
    module_model.script, module_model.requests, module_model.keys, module_model.respond = [], [], [], None
    module_model.hung_up.clear()
    return module_model


@pytest.fixture
async def model_user(module_model_system, scripted, request):
    """A new user of a system whose language model is `scripted`."""
    return module_model_system.acting_as(derived_id(request.node.nodeid))
