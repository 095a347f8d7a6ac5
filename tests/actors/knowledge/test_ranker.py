from datetime import date

import pytest

from mnemobus.actors.knowledge.query_parser import parse_query
from mnemobus.actors.knowledge.ranker import Evidence, merge, rank, within_limits
from mnemobus.schemas import Passage
from mnemobus.schemas.settings import Source


def passage(text, source="/a.md", score=0.0, relevance=1.0, collection="docs", start=0):
    return Passage(
        id=text, source=source, text=text, score=score, relevance=relevance, collection=collection, start=start
    )


def texts(hits):
    return [hit.text for hit in hits]


def ranked(*pairs):
    passages = {n: hit for n, (hit, _) in enumerate(pairs)}
    evidence = {n: Evidence(keywords, None, 0.0, ()) for n, (_, keywords) in enumerate(pairs)}
    return texts(rank(passages, evidence, Source(), parse_query("refund", "u", date(2026, 5, 13), ())))


def test_another_files_first_chunk_beats_a_files_slightly_better_second():
    assert ranked((passage("a1"), 0.9), (passage("a2"), 0.8), (passage("b1", "/b.md"), 0.7)) == ["a1", "b1", "a2"]


def test_a_passage_with_no_evidence_is_dropped():
    assert ranked((passage("refunds"), 0.9), (passage("parking", "/b.md"), 0.0)) == ["refunds"]


@pytest.mark.parametrize(("threshold", "kept"), [(None, ["best"]), (0.4, ["best", "far"])])
def test_a_hit_far_behind_the_best_stays_only_under_a_threshold_of_ones_own(threshold, kept):
    assert texts(within_limits([passage("best"), passage("far", relevance=0.5)], Source(threshold=threshold))) == kept


def test_a_best_hit_over_the_token_cap_is_cut_rather_than_lost():
    [text] = texts(within_limits([passage("退款需要十四天。" * 100)], Source(max_tokens=50)))

    assert text.startswith("退款") and len(text) < 100


def test_of_two_copies_the_one_from_the_preferred_source_stays():
    hits = [passage("Tea at four", score=9), passage("tea at  four", collection="faq")]

    assert [hit.collection for hit in merge(hits, {"docs": Source(), "faq": Source(priority=90)}, False)] == ["faq"]


def test_overlapping_chunks_are_trimmed_for_a_prompt():
    assert texts(merge([passage("一二三四", score=2), passage("三四五六", start=2)], {"docs": Source()}, True)) == [
        "一二三四",
        "五六",
    ]
