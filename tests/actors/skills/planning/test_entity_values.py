from datetime import date

import pytest

from mnemobus.actors.lib.language.entities import find_entities
from mnemobus.actors.skills.planning.entity_values import fits, parse_value
from mnemobus.schemas.skills import Hint
from tests.actors.skills.signatures import parameter


def entities(text):
    return find_entities(text, date(2026, 5, 13), lambda _: False)


@pytest.mark.parametrize(
    ("wanted", "fitting", "other"),
    [
        (parameter("n", "integer"), "3", "2.5"),
        (parameter("p", "path", "Image"), "cat.png", "cat.csv"),
        (parameter("p", "path", hint=Hint(finds=("csv",))), "销售.csv", "销售.pdf"),
        (parameter("f", "string", choices=("pdf",)), "as PDF", "做成Excel"),
    ],
)
def test_an_entity_fits_only_a_parameter_that_could_take_it(wanted, fitting, other):
    assert [fits(wanted, entities(text)[0]) for text in (fitting, other)] == [True, False]


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("date", "昨天", "2026-05-12"),
        ("boolean", "是", True),
        ("boolean", "No", False),
        ("string", 'say "hi" twice', 'say "hi" twice'),
        ("integer", "lots", "lots"),
    ],
)
def test_a_value_is_read_by_its_parameters_kind_or_left_as_text(kind, text, value):
    assert parse_value(parameter("p", kind), text, entities(text)) == value


def test_a_parameter_of_many_takes_every_value():
    text = "a@example.com, b@example.com"

    assert parse_value(parameter("to", "email", many=True), text, entities(text)) == ["a@example.com", "b@example.com"]
