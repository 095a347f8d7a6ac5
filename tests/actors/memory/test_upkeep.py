import json
import threading
from datetime import UTC, datetime, timedelta

import anyio
import msgspec
import pytest

from mnemobus.actors.context.prompt.window import fit_window
from mnemobus.actors.embedder.files import locate
from mnemobus.actors.memory.profile import build_profile
from mnemobus.schemas import AddMemory, Forget, HistoryRecord, Record, RecordFilter, SearchMemory, SearchTasks, Settings
from mnemobus.schemas.memory import ListRecords, ShowIndex
from mnemobus.schemas.sessions import ShowConversation
from tests.actors.memory.test_actor import ago, found, tell
from tests.support.disk import files_holding
from tests.support.system import Client, SharedEmbedder, running_system, say
from tests.support.waiting import until

NOW = datetime.now(UTC)
TALK = [
    "We are planning the warehouse migration, can you help?",
    "ok",
    "Then we go with Rotterdam, and Ingrid signs the lease on 14 May. Does that work?",
    "thanks",
]


async def summaries(bus):
    return await bus.ask(ListRecords(where=RecordFilter(kinds=("summary",))))


async def is_filled(bus):
    state = await bus.ask(ShowIndex())
    return state if state.model and not state.pending else None


def test_the_least_important_messages_go_first_and_the_last_two_turns_stay():
    texts = [
        "Why does `sync()` hang?",
        "It may be waiting on something",
        "ok",
        "Anything else",
        "hi",
        "Hello",
        "bye",
        "x" * 90,
    ]
    records = [
        HistoryRecord(id=str(n), role=("user", "agent")[n % 2], content=text, timestamp=NOW)
        for n, text in enumerate(texts)
    ]

    def kept(budget, cost=lambda text: 1):
        return [record.content for record in fit_window(records, budget, cost)]

    assert kept(8) == texts
    assert kept(7) == [text for text in texts if text != "ok"]
    assert kept(5) == [texts[0], *texts[4:]]
    assert kept(50, len)[:3] == texts[4:7] and "[…]" in kept(50, len)[3]


async def test_what_leaves_the_window_reaches_the_model_as_a_summary(home, model):
    async with running_system(home, model=model.settings, history={"records": 2}) as bus:
        await say(bus, *TALK, "hello")

    _, system_prompt, *window = [message["content"] for message in model.requests[-1]["messages"]]
    summary = system_prompt.partition(" summary ")[2].partition("</data-")[0]
    assert window == ["thanks", "Reply 4", "hello"]
    assert "Ingrid signs the lease on 14 May" in summary and "Reply 4" not in summary


async def test_a_long_conversations_summary_stays_under_its_cap(home):
    async with running_system(home, ["embedder"], memory={"summary_tokens": 100}) as bus:
        await tell(
            bus,
            *(f"Crate {number} weighs {number * 7} kg and goes to bay {number % 9}." for number in range(300)),
            session="s",
        )
        summary = (await bus.ask(ShowConversation(session="s"))).conversation.summary

    assert 100 < len(summary) < 400 and "Crate 0 weighs" in summary


@pytest.mark.parametrize("idle_minutes", [10, 0.001], ids=["ended", "idle"])
async def test_a_conversation_is_summarised_when_it_ends_or_goes_idle(home, idle_minutes):
    async with running_system(home, memory={"idle_minutes": idle_minutes}) as bus, Client(bus, "s") as client:
        for text in TALK:
            await client.send(text)
        if idle_minutes == 10:
            assert await summaries(bus) == ()
            await client.end_session()

        async def is_summarised():
            return any("Rotterdam" in each.text for each in await summaries(bus))

        await until(is_summarised)
        assert "warehouse migration" in (await bus.ask(ShowConversation(session="s"))).conversation.topics
        assert len(await summaries(bus)) == 1
        assert not any(text.startswith("user:") for text in await found(bus, "Rotterdam lease"))


async def ended_with(bus, model, reply):
    model.script = ["Sure."] * len(TALK) + [reply]
    async with Client(bus, "s") as client:
        for text in TALK:
            await client.send(text)
        await client.end_session()
    await until(lambda: len(model.requests) > len(TALK))


async def test_a_model_improves_the_summary_and_adds_only_supported_facts_and_both_can_be_forgotten(
    model_system, model, home
):
    better = "The warehouse moves to Rotterdam; Ingrid signs on 14 May."
    facts = ["Ingrid signs the Rotterdam lease on 14 May", "Ingrid signs the lease on 19 May", "I own a yacht"]
    gate = threading.Event()
    await ended_with(
        model_system, model, [gate, json.dumps({"summary": better, "topics": ["warehouse move"], "facts": facts})]
    )
    with anyio.fail_after(10):
        await model_system.ask(AddMemory(text="A write does not wait for the model"))
    gate.set()
    await model_system.caught_up("memory")
    shown = await model_system.ask(ShowConversation(session="s"))

    assert (shown.conversation.summary, shown.conversation.topics) == (better, ("warehouse move",))
    assert await found(model_system, "lease", origin="derived") == facts[:1]

    await model_system.ask_all(Forget(ids=(shown.records[4].id,)))
    await until(lambda: not files_holding(home, "Rotterdam", "rotterdam"))
    assert "warehouse migration" in (await model_system.ask(ShowConversation(session="s"))).conversation.summary


@pytest.mark.parametrize("reply", [400, "I'd rather not.", '{"summary": "They talked."}'])
async def test_the_extractive_summary_stays_when_the_model_fails_or_does_worse(model_system, model, reply):
    await ended_with(model_system, model, reply)
    await model_system.caught_up("memory")

    assert "Rotterdam" in (await summaries(model_system))[0].text
    assert await model_system.admin.dead_letters() == []


async def test_a_finished_turn_of_several_steps_becomes_a_task_that_the_next_request_draws_on(model_system, model):
    model.script = [[("recall", '{"query": "indexes"}')], "Add a partial index on status.", "One step."]
    await say(model_system, "Speed up the orders query")
    await say(model_system, "Make the invoices query faster")

    [task] = await model_system.ask(SearchTasks())
    assert (task.title, task.status, "indexes" in task.description) == ("Speed up the orders query", "done", True)
    assert "→ Add a partial index on status." in model.requests[-1]["messages"][1]["content"]


async def test_old_small_talk_is_pruned_once_summarised_and_nothing_else(home):
    async with running_system(home, memory={"prune_after_days": 30, "idle_minutes": 0.001}) as bus:
        await tell(bus, ("ok", ago(90)), ("The lease ends in 2031", ago(90)), ("thanks", ago(5)), session="s")
        await tell(bus, ("hello", ago(90)))

        async def messages():
            texts = [each.text for each in await bus.ask(ListRecords(where=RecordFilter(kinds=("message",))))]
            return sorted(texts) if "ok" not in texts else None

        assert await until(messages) == ["The lease ends in 2031", "hello", "thanks"]
        assert "ok" not in await found(bus, "ok")


async def test_with_the_embedder_down_keywords_work_and_vectors_are_filled_in_later(home):
    async with running_system(home, ["embedder"]) as bus:
        await tell(bus, "The cat sleeps on the sofa", "Rates rose again")
        degraded = await bus.ask(SearchMemory(text="cats"))
        assert (degraded.hits[0].text, "keywords only" in degraded.notice) == ("The cat sleeps on the sofa", True)
        assert "sofa" in (await say(bus, "Where does the cat sleep?")).content

        async with bus.running(SharedEmbedder()):
            await until(lambda: is_filled(bus))
            assert "cat" in (await found(bus, "猫"))[0]


async def test_a_model_that_cannot_be_loaded_leaves_keyword_search_and_says_why(home, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("damaged")
    async with running_system(home, embedding={"model": str(tmp_path)}) as bus:
        await tell(bus, "The cat sleeps")
        result = await bus.ask(SearchMemory(text="cat"))

    assert len(result.hits) == 1 and "cannot be loaded" in result.notice


async def test_changing_the_model_reindexes_in_the_background_while_search_works(home):
    async with running_system(home) as bus:
        await tell(
            bus,
            "The cat sleeps on the sofa",
            *(f"Parcel {number} was delivered to the depot on time" for number in range(400)),
        )
        before = await is_filled(bus)
    locate("Xenova/all-MiniLM-L6-v2")
    async with running_system(home, embedding={"model": "Xenova/all-MiniLM-L6-v2"}) as bus:
        during = await bus.ask(SearchMemory(text="cat"))
        after = await until(lambda: is_filled(bus))

        assert "cat" in during.hits[0].text and "of 401 records are waiting" in during.notice
        assert after.model != before.model and "cat" in (await found(bus, "a kitten napping"))[0]


@pytest.mark.parametrize(("remote", "local"), [("instead", {}), ("fallback", {"model": "/nowhere"})])
async def test_an_endpoint_can_replace_the_local_model_or_stand_in_for_it(home, model, remote, local):
    model.encoder = SharedEmbedder.load(Settings().embedding)
    endpoint = {"remote": remote, "remote_url": model.settings["base_url"], "remote_model": "far"}
    async with running_system(home, embedding={**endpoint, **local}) as bus:
        await tell(bus, "The cat sleeps", "The key is token=abc123xyz")
        hit = (await bus.ask(SearchMemory(text="猫在睡觉"))).hits[0]

        assert (hit.text, 0.8 < hit.cosine <= 1, (await is_filled(bus)).model) == (
            "The cat sleeps",
            True,
            "remote:far/384",
        )
    assert "abc123xyz" not in json.dumps(model.requests)


def said(*texts, hour=21):
    moment = NOW.replace(hour=hour)
    return [
        Record(id=str(n), kind="message", text=text, time=moment - timedelta(n), origin="chat", role="user")
        for n, text in enumerate(texts)
    ]


def test_a_profile_is_drawn_from_what_was_said_and_names_its_sources():
    expert = build_profile(
        said(
            *[
                "Is p99 up on the Kafka consumer?",
                "Why is max_poll_records low?",
                "Can the Kafka consumer lag?",
                "Is TLS on?",
                "Why?",
            ]
            * 2
        ),
        [],
    )
    novice = build_profile(
        said("请问什么是变量？", "请问递归是什么意思", "麻烦你再讲讲递归", "谢谢", "我看不懂递归的例子", hour=9), []
    )

    traits = [
        [trait.value for trait in (each.expertise, each.style, each.language, each.topics[0])]
        for each in (expert, novice)
    ]
    assert traits == [
        ["expert", "concise", "English", "Kafka consumer"],
        ["beginner", "concise, polite", "Chinese", "递归"],
    ]
    assert [trait.value for trait in expert.patterns] == ["Mostly writes in the evening", "Mostly asks questions"]
    assert (novice.topics[0].sources, novice.last_interaction.sources) == (("1", "2", "4"), ("0",))


def test_what_the_user_says_of_themselves_outweighs_inference_and_too_little_infers_nothing():
    stated = build_profile(said("I'm a senior backend engineer", "回答请简洁一点", *["what is a list?"] * 5), [])
    sparse = build_profile(
        said("hello"), [msgspec.structs.replace(said("I like tea")[0], kind="preference", replaced_by="x")]
    )

    assert [(each.value, each.stated) for each in (stated.expertise, stated.style)] == [
        ("expert", True),
        ("concise", True),
    ]
    assert (sparse.expertise, sparse.style, sparse.preferences) == (None, None, ())
