import pytest

from mnemobus.actors.context.prompt.compression import compress_passages
from mnemobus.schemas import Citation


def compressed(texts, query, budget, *methods):
    passages = [Citation(id=str(n), source="s", text=text) for n, text in enumerate(texts)]
    kept, steps = compress_passages(passages, query, budget, lambda passage: len(passage.text), methods)
    return [passage.text for passage in kept], [method for method, _, _ in steps]


def test_passages_that_fit_are_left_alone():
    assert compressed(["One.", "二。"], "one", 99, "extract", "truncate") == (["One.", "二。"], [])


@pytest.mark.parametrize(
    ("filler", "answer", "query"),
    [("Parking is free. ", "Refunds take a week.", "refund"), ("停车免费。", "退款需要一周。", "退款")],
)
def test_extraction_keeps_the_sentences_that_bear_on_the_request(filler, answer, query):
    assert compressed([filler * 40 + answer], query, 100, "extract", "truncate") == ([answer], ["extract"])


def test_the_best_passage_stays_whole_while_it_fits():
    text = "Parking is free. " * 30 + "Refunds take a week."

    assert compressed([text, text], "refund", 600, "extract")[0] == [text, "Refunds take a week."]


def test_a_long_passage_does_not_shut_out_the_ones_after_it():
    assert compressed(["x" * 900, "用户喜欢深色主题"], "", 100)[0] == ["用户喜欢深色主题"]


def test_a_truncated_passage_shows_that_it_was_cut():
    [text], _ = compressed(["x" * 900], "", 200, "truncate")

    assert text.endswith("x…") and len(text) <= 200
