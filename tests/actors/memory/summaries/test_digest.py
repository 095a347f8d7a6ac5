import pytest

from mnemobus.actors.memory.summaries.digest import Digest, fold, summary_of, topics_of
from tests.actors.memory.search.candidates import stored


def folded(texts, digest=None, cap_tokens=200):
    digest = digest or Digest()
    messages = [
        stored(n, text, position=n, kind="message", role="user") for n, text in enumerate(texts, digest.position + 1)
    ]
    return fold(digest, messages, cap_tokens)


@pytest.mark.parametrize("decision", ["We decided to launch on 14 March.", "我们决定3月14日上线。"])
def test_a_decision_survives_later_folds(decision):
    digest = folded(["ok", "thanks"] * 20, folded([decision]))

    assert (digest.position, summary_of(digest, 200)[0].text) == (41, decision)


def test_a_digest_stays_small_however_much_is_folded():
    digest = folded([f"Crate {n} weighs {n * 7} kg." for n in range(200)], cap_tokens=50)

    assert 0 < sum(len(excerpt.text) for excerpt in digest.excerpts) < 500


def test_a_summary_leaves_out_the_messages_that_are_shown_anyway():
    digest = folded(["Ingrid signs on 14 May.", "The rent is 900 euros."])

    assert [excerpt.id for excerpt in summary_of(digest, 200, without={"r1"})] == ["r2"]


def test_a_phrase_that_recurs_is_the_first_topic():
    assert (
        topics_of(folded(["The warehouse migration is late.", "Who leads the warehouse migration?", "Lunch is here."]))[
            0
        ]
        == "warehouse migration"
    )
