import re

import pytest

from mnemobus.actors.lib.reader.interpretation import split_facts


def split(marked):
    marks = enumerate(re.finditer(r"\[.*?\]", marked))
    spans = [(mark.start() - 2 * count, mark.end() - 2 * count - 2) for count, mark in marks]
    return split_facts(re.sub(r"[][]", "", marked), spans)


@pytest.mark.parametrize(
    ("marked", "facts"),
    [
        ("[The API is in Go], and [the site uses Astro].", ["The API is in Go", "the site uses Astro."]),
        ("记一下，[李娜负责前端]，另外[张伟负责后端]", ["李娜负责前端", "张伟负责后端"]),
        ("[利率3.3]%，[银行是建行]", ["利率3.3%", "银行是建行"]),
        ("[We always use tabs], not [spaces in Go]", ["We always use tabs", "not spaces in Go"]),
        ("[At work,] [I use a ThinkPad]", ["At work, I use a ThinkPad"]),
    ],
)
def test_a_statement_is_cut_between_its_facts(marked, facts):
    assert split(marked) == facts


@pytest.mark.parametrize(
    "marked",
    ["[We agreed to] [freeze features]", "[Run `a], [b --now` first]", "Room 12: [the key is red]", "Pre[view is on]"],
)
def test_a_span_that_starts_in_the_wrong_place_loses_no_words(marked):
    assert split(marked) == [re.sub(r"[][]", "", marked)]
