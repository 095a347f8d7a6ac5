from datetime import timedelta
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from mnemobus.actors.memory.profile import build_profile
from mnemobus.schemas import Record
from mnemobus.schemas.memory import ShowProfile
from tests.actors.memory.telling import NOW, tell
from tests.support.system import say


def said(*texts, hour=21):
    moment = NOW.replace(hour=hour)
    return [
        Record(id=str(n), kind="message", text=text, time=moment - timedelta(n), origin="chat", role="user")
        for n, text in enumerate(texts)
    ]


@pytest.fixture(scope="module")
def profiles():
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
        {},
    )
    novice = build_profile(
        said("请问什么是变量？", "请问递归是什么意思", "麻烦你再讲讲递归", "谢谢", "我看不懂递归的例子", hour=9), [], {}
    )

    traits = [
        [trait.value for trait in (profile.style, profile.language, profile.topics[0])] for profile in (expert, novice)
    ]
    return SimpleNamespace(expert=expert, novice=novice, traits=traits)


def test_a_profile_is_drawn_from_what_was_said(profiles):
    assert profiles.traits == [["concise", "English", "Kafka consumer"], ["concise", "Chinese", "递归"]]
    assert [trait.value for trait in profiles.expert.patterns] == [
        "Mostly writes in the evening",
        "Mostly asks questions",
    ]


def test_a_trait_names_its_sources(profiles):
    assert (profiles.novice.topics[0].sources, profiles.novice.last_interaction.sources) == (("1", "2", "4"), ("0",))


async def test_expertise_is_not_guessed_from_a_word(user):
    await say(user, "我的猫叫小白")

    assert (await user.ask(ShowProfile())).expertise is None


async def test_what_the_user_says_of_themselves_outweighs_inference(user):
    await tell(user, "I'm a senior backend engineer", "回答请简洁一点", *["what is a list?"] * 5)
    stated = await user.ask(ShowProfile())

    assert [(trait.value, trait.stated) for trait in (stated.expertise, stated.style)] == [
        ("expert", True),
        ("concise", True),
    ]


def test_too_little_infers_nothing():
    sparse = build_profile(said("hello"), [replace(said("I like tea")[0], kind="preference", replaced_by="x")], {})

    assert (sparse.expertise, sparse.style, sparse.preferences) == (None, None, ())
