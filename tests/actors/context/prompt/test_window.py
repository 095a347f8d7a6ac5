from datetime import UTC, datetime

from mnemobus.actors.context.prompt.window import fit_window
from mnemobus.schemas import HistoryRecord

TEXTS = [
    "Why does `sync()` hang?",
    "It may be waiting on something",
    "ok",
    "Anything else",
    "hi",
    "Hello",
    "bye",
    "x" * 90,
]


def kept(budget, cost=lambda text: 1, texts=TEXTS):
    records = [
        HistoryRecord(id=str(n), role=("user", "agent")[n % 2], content=text, timestamp=datetime.now(UTC))
        for n, text in enumerate(texts)
    ]
    return [record.content for record in fit_window(records, budget, cost)]


def test_a_window_that_fits_is_kept_whole():
    assert kept(8) == TEXTS


def test_the_least_important_messages_go_first():
    assert kept(7) == [text for text in TEXTS if text != "ok"]
    assert kept(5) == [TEXTS[0], *TEXTS[4:]]


def test_the_last_two_turns_stay_even_if_they_must_be_cut():
    assert kept(50, len)[:3] == TEXTS[4:7] and "[…]" in kept(50, len)[3]


def test_a_cut_message_loses_only_its_middle():
    [text] = kept(60, len, ["开头" + "中间" * 90 + "结尾"])

    assert (text[:2], text[-2:], len(text) <= 60) == ("开头", "结尾", True)
