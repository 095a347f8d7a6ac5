"""Memory while its embedder is down, broken, changed or remote."""

import json
from types import SimpleNamespace

import pytest

from mnemobus.actors.embedder.files import locate
from mnemobus.schemas import SearchMemory, Settings
from mnemobus.schemas.memory import ShowIndex
from tests.actors.memory.telling import OTHERS, found, tell
from tests.support.once import once
from tests.support.system import SharedEmbedder, running_system, say
from tests.support.waiting import until


async def is_filled(bus):
    state = await bus.ask(ShowIndex())
    return state if state.model and not state.pending else None


@once
async def outage(home):
    async with running_system(home, ["embedder"]) as bus:
        await tell(bus, "The cat sleeps on the sofa", "Rates rose again")
        degraded = await bus.ask(SearchMemory(text="cats"))
        reply = await say(bus, "Where does the cat sleep?")
        async with bus.running(SharedEmbedder()):
            await until(lambda: is_filled(bus))
            return SimpleNamespace(degraded=degraded, reply=reply, later=await found(bus, "猫"))


def test_with_the_embedder_down_keywords_work(outage):
    assert (outage.degraded.hits[0].text, "keywords only" in outage.degraded.notice) == (
        "The cat sleeps on the sofa",
        True,
    )
    assert "sofa" in outage.reply.content


def test_vectors_are_filled_in_when_the_embedder_returns(outage):
    assert "cat" in outage.later[0]


@once
async def unloadable(home, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("damaged")
    async with running_system(home, OTHERS, embedding={"model": str(tmp_path)}) as bus:
        await tell(bus, "The cat sleeps")

        return await bus.ask(SearchMemory(text="cat"))


def test_a_model_that_cannot_be_loaded_leaves_keyword_search(unloadable):
    assert len(unloadable.hits) == 1


def test_a_search_says_why_the_model_is_missing(unloadable):
    assert "cannot be loaded" in unloadable.notice


async def test_changing_the_model_reindexes_in_the_background_while_search_works(home):
    async with running_system(home, OTHERS) as bus:
        await tell(
            bus,
            "The cat sleeps on the sofa",
            *(f"Parcel {number} was delivered to the depot on time" for number in range(400)),
        )
        before = await is_filled(bus)
    locate("Xenova/all-MiniLM-L6-v2")
    async with running_system(home, OTHERS, embedding={"model": "Xenova/all-MiniLM-L6-v2"}) as bus:
        during = await bus.ask(SearchMemory(text="cat"))
        after = await until(lambda: is_filled(bus))

        assert "cat" in during.hits[0].text and "of 401 records are waiting" in during.notice
        assert after.model != before.model and "cat" in (await found(bus, "a kitten napping"))[0]


@pytest.mark.parametrize(("remote", "local"), [("instead", {}), ("fallback", {"model": "/nowhere"})])
async def test_an_endpoint_can_replace_the_local_model_or_stand_in_for_it(home, model, remote, local):
    model.encoder = SharedEmbedder.load(Settings().embedding)
    endpoint = {"remote": remote, "remote_url": model.settings["base_url"], "remote_model": "far"}
    async with running_system(home, OTHERS, embedding={**endpoint, **local}) as bus:
        await tell(bus, "The cat sleeps", "The key is token=abc123xyz")
        hit = (await bus.ask(SearchMemory(text="猫在睡觉"))).hits[0]

        assert (hit.text, 0.8 < hit.cosine <= 1, (await is_filled(bus)).model) == (
            "The cat sleeps",
            True,
            "remote:far/384",
        )
    assert "abc123xyz" not in json.dumps(model.requests)
