import pytest

from mnemobus.actors.memory.search.superseded import latest_first, rows_to_compare
from tests.actors.memory.search.candidates import candidate


def order(question, earlier, later, replaced_by="r2"):
    hits = [candidate(1, earlier, score=5, days_ago=9, replaced_by=replaced_by), candidate(2, later, score=1)]
    return [hit.stored.n for hit in latest_first(question, hits, {})]


@pytest.mark.parametrize(
    "texts",
    [
        ("Where do I live?", "I live in Paris", "I moved to Berlin"),
        ("例会是什么时候？", "例会在周一上午", "例会改到周三下午了"),
    ],
)
def test_a_correction_rises_above_what_it_replaced(texts):
    assert order(*texts) == [2, 1]


def test_a_question_about_the_past_keeps_the_old_value_first():
    assert order("Where did I live before?", "I live in Paris", "I moved to Berlin") == [1, 2]


def test_a_later_record_about_something_else_stays_below():
    assert order("Where do I live?", "I live in Paris", "The printer is broken", replaced_by=None) == [1, 2]


def test_other_peoples_words_are_not_compared():
    assert rows_to_compare([candidate(1, "I live in Paris"), candidate(2, "I moved to Berlin", speaker="Bo")]) == []
