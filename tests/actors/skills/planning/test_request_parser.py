import pytest
from hypothesis import given
from hypothesis import strategies as st

from mnemobus.actors.skills.planning.request_parser import parse_in_folder
from mnemobus.schemas import PlanSkills

PIECES = [
    "分析",
    "然后",
    "别",
    " and ",
    "，",
    '"',
    "a.csv",
    "/",
    "~",
    "\0",
    "2026-",
    "13月",
    "31日",
    " to ",
    "@",
    "1)",
    "之前",
    "先",
    "x" * 300,
    "记住",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), min_size=1, max_size=14).map("".join))
def test_any_sentence_is_read_with_entities_that_quote_it(text):
    reading = parse_in_folder(PlanSkills(text=text, working_directory="/"), {})

    assert all(text[entity.start : entity.end] == entity.text for entity in reading.intent.entities) and reading.parts


@pytest.mark.parametrize(
    ("text", "stance"),
    [
        ("Skip the header and analyze sales.csv", "request"),
        ("跳过表头，分析 sales.csv", "request"),
        ("Don't analyze sales.csv and send it", "forbids"),
    ],
)
def test_only_a_prohibition_forbids_what_follows_it(text, stance):
    assert parse_in_folder(PlanSkills(text=text), {}).whole.stance == stance
