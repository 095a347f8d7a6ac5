import pytest

from mnemobus.actors.memory.excerpts import excerpt
from mnemobus.actors.memory.recall.citations import cite
from tests.actors.memory.search.candidates import stored


def test_a_short_record_is_quoted_whole():
    assert cite(stored(1, "周五发版").record, "When?").text == "周五发版"


def test_a_source_says_where_a_record_came_from():
    record = stored(1, "vim", role="user", key="editor", session="s", replaced_by="r2").record

    assert cite(record, "").source == "user, 2026-05-13 12:00, key editor, session s, since corrected"


@pytest.mark.parametrize(
    ("filler", "answer", "question"),
    [
        ("Shelves hold pears. ", "The boiler is serviced in March. ", "boiler service"),
        ("货架上放着梨。", "锅炉每年三月检修。", "锅炉什么时候检修"),
    ],
)
def test_a_long_record_is_quoted_around_the_questions_words(filler, answer, question):
    quoted = excerpt(filler * 50 + answer + filler * 50, question, 100)

    assert answer in quoted and quoted[0] == quoted[-1] == "…" and len(quoted) <= 102
