"""The bus commands, and the examples, against a real hub."""

import json
import select
import sys
from types import SimpleNamespace

import pytest

from tests.support.installation import ROOT, as_lines, installation, wait_for

EXAMPLES = ROOT / "examples"
FRAGILE = """
from pathlib import Path
from mnemobus.bus import Actor, on
from mnemobus.schemas import Event

class FileWanted(Event):
    path: str

class Reader(Actor):
    @on
    async def read(self, event: FileWanted) -> None:
        Path(event.path).read_text()
"""


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    fragile = tmp_path_factory.mktemp("plugins") / "fragile.py"
    fragile.write_text(FRAGILE)
    with installation(actors__skip="embedder", actors__plugins=f"{EXAMPLES / 'word_counter.py'},{fragile}") as made:
        made.json("bus", "dead")
        yield made


def actions(system, event_id):
    return {node["action"]: node for node in system.json("graph", "explain", event_id)["nodes"]}


def test_the_ten_line_actor_shows_in_the_graph_under_the_message(system):
    turn = system.json("ask", "one two three")["turn"]
    counted = wait_for(lambda: actions(system, turn).get("words_counted"))

    assert (counted["parent"], counted["actor"], counted["input"]) == (turn, "word_counter", {"words": 3})
    assert 'words_counted, from word_counter: {"words":3}' in system.run("graph", "explain", turn).stdout


def test_an_actor_that_is_its_own_program_gets_what_was_published_while_it_was_down(system):
    def start():
        program = system.start(EXAMPLES / "orders.py", program=sys.executable)
        assert program.stderr.readline().startswith("Ready")
        return program

    program = start()
    program.kill()
    program.communicate()
    order = system.json("bus", "publish", "order_placed", '{"customer": "ada", "prices": {"tea": 3, "jam": 4}}')["id"]
    assert system.actors()["checkout"]["lag"] == 1
    program = start()
    paid = wait_for(lambda: actions(system, order).get("order_paid"))
    program.terminate()
    program.communicate()

    assert len(set(paid["input"]["receipts"])) == 2
    assert system.json("bus", "drop", "checkout") == {"dropped": "checkout"} and "checkout" not in system.actors()


def test_a_second_kind_of_client_holds_a_conversation(system):
    client = system.start(EXAMPLES / "markdown_client.py", program=sys.executable, stdin=-1)
    output, _ = client.communicate("The kiln fires at dawn\nWhen does the kiln fire?\n")

    assert "**mnemobus:** Unjudged search results:\n[1] The kiln fires at dawn" in output
    assert output.count("**you:**") == 2


def test_the_plain_publisher_is_heard_like_any_other(system):
    status = system.json("status")
    listener = system.start(EXAMPLES / "plain_listener.py", status["events_url"], "door_opened", program=sys.executable)

    def publish(topic):
        publisher = system.start(
            EXAMPLES / "plain_publisher.py", status["bus_url"], topic, '{"door": "门"}', program=sys.executable
        )
        return publisher.communicate()

    wait_for(
        lambda: (
            publish("door_opened_wide") and publish("door_opened") and select.select([listener.stdout], [], [], 0.1)[0]
        )
    )
    heard = json.loads(listener.stdout.readline())
    listener.kill()
    listener.communicate()

    assert (heard["topic"], heard["body"]) == ("door_opened", {"door": "门"})
    assert list(actions(system, heard["envelope"]["id"])) == ["door_opened"]


def test_the_plain_publisher_is_told_of_a_bad_topic(system):
    url = system.json("status")["bus_url"]
    publisher = system.start(EXAMPLES / "plain_publisher.py", url, "no good", '{"door": "门"}', program=sys.executable)

    assert "not a topic" in publisher.communicate()[1]


@pytest.fixture
def topics(system):
    return {report["topic"]: report for report in system.json("bus", "topics")["topics"]}


def test_topics_lists_subscribers(topics):
    assert {"agent", "memory", "word_counter"} <= set(topics["user_message"]["subscribers"])
    assert topics["search_memory"]["subscribers"] == ["memory"]


def test_topics_gives_json_schemas(system, topics):
    assert topics["words_counted"]["schema"]["$defs"]["WordsCounted"]["properties"] == {"words": {"type": "integer"}}
    assert '"conversation_history"' in system.run("bus", "topics", "user_message").stdout


def test_a_misspelt_topic_gets_a_suggestion(system):
    assert "Did you mean 'user_message'" in system.run("bus", "topics", "user_mesage").stderr


def test_tail_shows_a_published_batch_in_order(system, tmp_path):
    (tmp_path / "bodies.jsonl").write_text(as_lines({"n": number, "not a name": 1} for number in range(700)))
    tail = system.start("bus", "tail", "sensor_*", "-n", 700, "--json")
    wait_for(lambda: "Listening" in tail.stderr.readline())
    published = system.run("bus", "publish", "sensor_read", "--batch", tmp_path / "bodies.jsonl").stdout.splitlines()
    seen = [json.loads(line) for line in tail.communicate()[0].splitlines()]

    assert [event["body"] for event in seen] == [{"n": number, "not a name": 1} for number in range(700)]
    assert [event["envelope"]["id"] for event in seen] == [json.loads(line)["id"] for line in published]


@pytest.mark.parametrize(
    ("topic", "body", "cause"),
    [
        ("file_wanted", '{"path": 3}', "3 is not of type 'string'"),
        ("user_message", "{}", "missing required field `content`"),
        ("search_memory", '{"text": "x"}', "is a query"),
        ("ping", "[1]", "not a JSON object"),
        ("ping", "{nope", "not valid JSON"),
        ("Bad Topic", "{}", "snake case"),
    ],
)
def test_publish_refuses_a_body_that_does_not_fit(system, topic, body, cause):
    assert cause in system.json("bus", "publish", topic, body, status=2)["error"]["message"]


@pytest.fixture(scope="module")
def letter(system, tmp_path_factory):
    """An event that failed, what the commands said of it then, and a retry once it could succeed."""
    late = tmp_path_factory.mktemp("wanted") / "late"
    event_id = system.json("bus", "publish", "file_wanted", json.dumps({"path": str(late)}))["id"]
    [dead] = wait_for(lambda: system.json("bus", "dead")["dead"])
    seen = SimpleNamespace(id=event_id, dead=dead, status=system.run("status").stdout, nodes=actions(system, event_id))
    late.touch()
    system.json("bus", "retry", event_id)
    wait_for(lambda: system.actors()["reader"]["lag"] == 0)
    return seen


def test_a_dead_letter_is_reported_with_its_error(letter):
    assert (letter.dead["id"], letter.dead["actor"]) == (letter.id, "reader") and "FileNotFoundError" in letter.dead[
        "error"
    ]
    assert "Dead letters: 1" in letter.status
    assert "FileNotFoundError" in letter.nodes["dead_letter"]["error"]


def test_a_dead_letter_goes_through_on_retry(system, letter):
    assert system.run("bus", "dead").stdout == "No dead letters.\n"
    assert system.json("bus", "retry", letter.id, status=3)["error"]["code"] == "not_found"


def test_keygen_makes_the_files_that_a_peer_needs_once(system):
    made = system.json("bus", "keygen", "laptop")

    assert sorted(path.name for path in (system.home / "keys").rglob("*.*")) == [
        "broker.key",
        "broker.key_secret",
        "laptop.key",
        "laptop.key_secret",
    ]
    assert made["client_key"].endswith("laptop.key_secret")
    assert "already has a key" in system.json("bus", "keygen", "laptop", status=2)["error"]["message"]
