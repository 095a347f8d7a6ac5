from datetime import UTC, datetime

import msgspec
import pytest

from mnemobus.actors.graph.tree import build_tree, within_bytes
from mnemobus.schemas import Envelope, RawEvent


def event(name, second, topic="noted", body=None, **envelope):
    time = datetime(2026, 5, 13, 12, 0, second, tzinfo=UTC)
    return RawEvent(topic=topic, envelope=Envelope(id=name, time=time, turn="turn", **envelope), body=body or {})


def test_nodes_follow_their_causes_rather_than_the_clock():
    events = [event("b", 3, cause="turn"), event("a1", 0, cause="a"), event("a", 2, cause="turn"), event("turn", 1)]

    assert [node.id for node in build_tree(events)] == ["turn", "a", "a1", "b"]


def test_an_event_whose_cause_is_elsewhere_hangs_from_its_turn():
    assert build_tree([event("turn", 0), event("feedback", 9, cause="later")])[1].parent == "turn"


@pytest.mark.parametrize(("status", "error"), [("failed", "不行"), ("needs_approval", None)])
def test_a_reply_completes_the_node_that_asked(status, error):
    asked = event("turn", 0, "run_skill", {"skill": "mail"}, kind="command")
    [node] = build_tree([asked, event("r", 2, "reply", {"value": {"status": status, "error": "不行"}}, answers="turn")])

    assert (node.type, node.action, node.latency_ms, node.error) == ("tool_call", "mail", 2000, error)


def test_only_long_texts_are_cut_to_fit_one_event():
    [node] = within_bytes(build_tree([event("turn", 0, body={"long": "字" * 9000, "short": "kept"})]), 5000)

    assert len(msgspec.json.encode(node)) <= 5000
    assert node.input["short"] == "kept" and node.input["long"].endswith("more characters)")
