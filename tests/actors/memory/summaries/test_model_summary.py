from datetime import UTC, datetime

import pytest

from mnemobus.actors.memory.summaries.model_summary import (
    Improvement,
    is_better,
    prompt_for,
    read_reply,
    supported_facts,
)
from mnemobus.schemas import Record


def message(text, role="user", id="m"):
    return Record(id=id, kind="message", text=text, time=datetime.now(UTC), origin="chat", role=role)


@pytest.mark.parametrize(
    ("reply", "summary"),
    [('Sure:\n```json\n{"summary": "搬仓库"}\n```', "搬仓库"), ("No.", ""), ('{"summary": 3}', "")],
)
def test_only_json_of_the_right_shape_is_read_from_a_reply(reply, summary):
    assert read_reply(reply) == Improvement(summary=summary)


@pytest.mark.parametrize(
    ("offered", "expected"),
    [
        ("Ingrid signs in Rotterdam on 14 May.", True),
        ("They talked.", False),
        ("Ingrid, Rotterdam, 14 May. " * 50, False),
    ],
    ids=["faithful", "vague", "too long"],
)
def test_a_summary_is_better_only_if_it_keeps_the_facts_within_the_cap(offered, expected):
    assert is_better(offered, "user: We go with Rotterdam, and Ingrid signs on 14 May.", 100) is expected


def test_a_fact_with_another_number_is_not_supported():
    said = message("我们的仓库有300个货架，够用吗？")

    assert supported_facts(["仓库有300个货架", "仓库有500个货架"], [said]) == [("仓库有300个货架", said)]


def test_the_agents_own_words_support_no_fact():
    assert supported_facts(["I own a yacht"], [message("I own a yacht", "agent")]) == []


def test_a_prompt_shows_the_latest_messages_that_fit():
    messages = [message("word " * 2000, id="old"), message("hello", id="new")]

    assert prompt_for(message("A summary", id="s"), messages, 500)[1].sources == ("s", "new")


def test_a_prompt_holds_no_secret():
    assert "Abc123" not in prompt_for(message("摘要"), [message("数据库密码是Abc123")], 500)[1].content
