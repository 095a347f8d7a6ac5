from mnemobus.actors.memory.search.query_parser import SearchScope, parse_query
from mnemobus.actors.memory.search.ranker import rank
from tests.actors.memory.search.candidates import NOW, candidate


def ranked(text, *candidates, frequencies=None):
    query = parse_query(text, ["Ada", "Bo"], NOW.date())
    weights = {term: 0.25 for hit in candidates for term in hit.match.matched}
    return [hit.stored.n for hit in rank(candidates, query, SearchScope("u", NOW), weights, frequencies or {})]


def test_the_newer_of_two_equal_matches_comes_first():
    assert ranked("lunch", candidate(1, "Lunch was rice"), candidate(2, "Lunch was rice", days_ago=90)) == [1, 2]


def test_a_named_speakers_own_words_come_first():
    assert ranked(
        "What does Ada play?",
        candidate(1, "I play drums", speaker="Ada"),
        candidate(2, "I play oboe", relevance=2, speaker="Bo"),
    ) == [1, 2]


def test_what_was_said_on_the_day_asked_about_comes_first():
    assert ranked("昨天的会议", candidate(1, "会议很顺利", days_ago=1), candidate(2, "会议很长", relevance=2)) == [1, 2]


def test_a_rare_identifier_outweighs_a_closer_meaning():
    exact, near = (
        candidate(1, "Ticket 40412 is open", ["40412"]),
        candidate(2, "The ticket is shut", ["ticket"], relevance=4),
    )

    assert ranked("ticket 40412", exact, near, frequencies={"40412": 1, "ticket": 2}) == [1, 2]


def test_a_question_ranks_below_a_statement():
    assert ranked(
        "猫", candidate(1, "猫在沙发上", kind="message"), candidate(2, "猫在哪里？", relevance=2, kind="message")
    ) == [1, 2]
