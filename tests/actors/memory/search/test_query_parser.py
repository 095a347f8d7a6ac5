from datetime import date

import pytest

from mnemobus.actors.memory.search.query_parser import parse_query

TODAY = date(2026, 5, 13)


@pytest.mark.parametrize(
    ("text", "speaker", "as_spoken"),
    [("Where is Ada's bike?", "Ada Lovelace", "Where is my bike?"), ("小王住在哪里", "小王", "我住在哪里")],
)
def test_a_question_about_a_speaker_is_put_as_they_would_say_it(text, speaker, as_spoken):
    query = parse_query(text, [speaker, "Bo"], TODAY)

    assert (query.speakers, query.as_spoken) == ({speaker}, as_spoken)


def test_a_name_that_is_a_common_word_counts_only_with_its_capital():
    assert [parse_query(text, ["Will"], TODAY).speakers for text in ("Who will come?", "Did Will come?")] == [
        set(),
        {"Will"},
    ]


@pytest.mark.parametrize(("text", "subject"), [("hiking yesterday", "hiking"), ("昨天爬山", "爬山")])
def test_a_date_is_taken_out_of_the_subject(text, subject):
    query = parse_query(text, [], TODAY)

    assert (query.subject.strip(), query.days) == (subject, ((date(2026, 5, 12), TODAY),))


def test_a_month_without_a_year_stands_for_earlier_years_too():
    assert (date(2023, 3, 1), date(2023, 4, 1)) in parse_query("hiking in March", [], TODAY).days
