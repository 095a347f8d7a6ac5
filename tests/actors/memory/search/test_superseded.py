import pytest

from mnemobus.actors.memory.search.superseded import latest_first
from mnemobus.schemas import AddMemory
from tests.actors.memory.search.candidates import candidate
from tests.actors.memory.telling import ago, found, tell


async def order(question, earlier, later, replaced_by="r2"):
    hits = [candidate(1, earlier, score=5, days_ago=9, replaced_by=replaced_by), candidate(2, later, score=1)]
    return [hit.stored.n for hit in await latest_first(None, question, hits, may_compare=False)]


@pytest.mark.parametrize(
    "texts",
    [
        ("Where do I live?", "I live in Paris", "I moved to Berlin"),
        ("例会是什么时候？", "例会在周一上午", "例会改到周三下午了"),
    ],
)
async def test_a_correction_rises_above_what_it_replaced(texts):
    assert await order(*texts) == [2, 1]


async def test_a_question_about_the_past_keeps_the_old_value_first(user):
    for text in ("I live in Paris", "I moved to Berlin"):
        await user.ask(AddMemory(text=text))

    assert await found(user, "Where did I live before?") == ["I live in Paris", "I moved to Berlin"]


async def test_a_later_record_about_something_else_stays_below(user):
    await tell(user, ("I live in Paris", ago(9)), "The printer is broken")

    assert await found(user, "Where do I live?") == ["I live in Paris", "The printer is broken"]


async def test_other_peoples_words_are_not_compared(user):
    await tell(user, ("I live in Paris", ago(9)), ("I moved to Berlin", {"speaker": "Bo"}))

    assert await found(user, "Where do I live?") == ["I live in Paris", "I moved to Berlin"]
