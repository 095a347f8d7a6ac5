from datetime import UTC, datetime

import pytest

from mnemobus.actors.lib.reader.client import ReaderClient
from mnemobus.actors.lib.reader.interpretation import interpret
from mnemobus.actors.memory.write.entries import digest_of, entries_for_message, entry_for_reply
from mnemobus.schemas import AgentReply, Citation, Envelope

NOW = datetime(2026, 5, 13, 12, tzinfo=UTC)


@pytest.fixture
def entry(user):
    async def first_entry(content, **fields):
        meaning = await interpret(ReaderClient(user), content, **fields)
        return entries_for_message(content, meaning, Envelope(id="e"), NOW)[0]

    return first_entry


@pytest.mark.parametrize(
    ("content", "kind", "text"),
    [
        ("Remember that the gate code is 4471", "fact", "the gate code is 4471"),
        ("我喜欢深色主题", "preference", "我喜欢深色主题"),
        ("The build is red. Why?", "message", "The build is red. Why?"),
    ],
)
async def test_only_a_message_that_just_states_things_is_kept_as_a_fact(entry, content, kind, text):
    record = (await entry(content)).record

    assert (record.kind, record.text) == (kind, text)


async def test_what_its_client_calls_a_question_informs_of_nothing(entry):
    assert not (await entry("The gate code is 4471", message_type="question")).informs


async def test_an_entry_knows_the_day_that_it_is_about(entry):
    assert (await entry("我昨天去了上海")).about == (NOW.toordinal() - 1, NOW.toordinal())


def test_a_reply_that_quotes_records_is_not_searchable():
    reply = AgentReply(content="4471", agent="a", citations=(Citation(id="r", source="s", text="4471"),))

    assert not entry_for_reply(reply, Envelope(id="e"), NOW).searchable


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [("My desk  is here.", "my desk is here", True), ("周五发版。", "周五发版", True), ("key Ab1", "key ab1", False)],
)
def test_two_texts_share_a_digest_only_if_they_say_the_same(one, other, is_same):
    assert (digest_of(one) == digest_of(other)) is is_same
