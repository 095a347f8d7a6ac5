from datetime import date

import pytest

from mnemobus.actors.knowledge.query_parser import parse_query
from mnemobus.schemas.settings import Source


def parsed(text):
    return parse_query(text, "ada", date(2026, 5, 13), ())


@pytest.mark.parametrize("text", ["Where are orders 17 and 25?", "订单１７和２５到哪了"])
def test_a_request_that_names_two_orders_asks_about_both(text):
    assert parsed(text).fillings(Source(), ["number", "user"]) == [
        {"number": 17, "user": "ada"},
        {"number": 25, "user": "ada"},
    ]


def test_a_placeholder_without_a_value_asks_nothing():
    assert parsed("Where is order 17?").fillings(Source(), ["number", "email"]) == []


def test_a_sources_own_pattern_fills_a_placeholder():
    assert parsed("Is SKU-AB in stock?").fillings(Source(patterns={"sku": r"SKU-(\w+)"}), ["sku"]) == [{"sku": "AB"}]


@pytest.mark.parametrize(
    ("text", "fits"), [("How do I reset it?", True), ("如何重置密码", True), ("Who wrote it?", False)]
)
def test_a_source_is_asked_only_its_types_of_query(text, fits):
    assert parsed(text).fits(Source(query_types=("procedural",))) is fits


def test_no_secret_is_offered_to_a_source():
    assert "hunter22" not in str(parsed("login fails with password=hunter22").values)
