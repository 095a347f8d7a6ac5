"""What the release stored opens whole. `make_fixtures.py` says how the fixtures were made."""

import copy
import json
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.release.stored import FIXTURES, FORGOTTEN_MESSAGE, FORGOTTEN_WORDS, USERS, rows_of, stored_bytes
from tests.support.installation import Installation, as_lines, installation, wait_for

ADA, LIN = USERS
EXPECTED = json.loads((FIXTURES / "expected.json").read_text(encoding="utf-8"))
IDS, ANSWERS = EXPECTED["ids"], EXPECTED["answers"]
STORES = ("memory", "knowledge", "graph", "history", "agent", "skills", "context")

ALL = ("home", "backup", "export")
WITH_A_JOURNAL = ("home", "backup")


@dataclass
class Opened:
    """A hub on one fixture, with what it said before any test changed it."""

    hub: Installation
    answers: dict
    rows: dict

    def json(self, *arguments, user=ADA, **options):
        return self.hub.json("--user", user, *arguments, **options)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(FIXTURES / "stored.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def home(stored):
    with new_home(stored) as hub:
        for name in ("data", "keys"):
            shutil.copytree(stored / "home" / name, hub.home / name)
        yield opened(hub, ANSWERS)


@pytest.fixture(scope="module")
def backup(stored):
    with new_home(stored) as hub:
        hub.json("restore", stored / "backup")
        yield opened(hub, ANSWERS)


@pytest.fixture(scope="module")
def export(stored):
    with new_home(stored) as hub:
        for user in USERS:
            hub.json("--user", user, "import", export_of(user, stored))
        yield opened(hub, [name for name, asked in ANSWERS.items() if asked["exported"]])


@pytest.fixture
def source(request):
    return request.getfixturevalue(request.param)


def opening(*sources):
    return pytest.mark.parametrize("source", sources, indirect=True)


@contextmanager
def new_home(stored):
    """Yield a home that has the settings, the skills and the plugin, which no backup or export holds."""
    # Every stored event is then past retention, so these tests meet today what they will meet in a year.
    with installation(bus__retention_hours=0.02) as hub:
        hub.env["TZ"] = "UTC"
        hub.home.mkdir()
        for name in ("config.toml", "shop.py", "courier.py"):
            shutil.copy(stored / "home" / name, hub.home)
        yield hub


def export_of(user, stored):
    return stored / "exports" / f"user-{USERS.index(user)}.jsonl"


def opened(hub, names):
    def answer(name):
        # A failure is returned as JSON too, so that it fails its own test and no other.
        return json.loads(hub.run("--user", ANSWERS[name]["user"], *ANSWERS[name]["arguments"], "--json").stdout)

    def rows(user):
        path = hub.cwd / f"{USERS.index(user)}.jsonl"
        hub.json("--user", user, "export", path)
        return rows_of(path.read_text(encoding="utf-8"))

    wait_for(lambda: not hub.json("--user", ADA, "memory", "index")["pending"])
    with ThreadPoolExecutor(4) as pool:
        answers, exported = pool.map(answer, names), pool.map(rows, USERS)
        return Opened(hub, dict(zip(names, answers, strict=True)), dict(zip(USERS, exported, strict=True)))


def differences(released, current, place=""):
    """Yield each value that is lost or changed. A field that was added is neither."""
    if isinstance(released, dict) and isinstance(current, dict):
        for key, value in released.items():
            if key in current:
                yield from differences(value, current[key], f"{place}.{key}")
            else:
                yield f"{place}.{key} is lost, from {current!r:.300}"
    elif isinstance(released, list) and isinstance(current, list) and len(released) == len(current):
        for index, value in enumerate(released):
            yield from differences(value, current[index], f"{place}[{index}]")
    elif current != (pytest.approx(released) if isinstance(released, float) else released):
        yield f"{place} was {released!r:.300}, and is {current!r:.300}"


def lost_rows(released, current):
    """Return how each row differs from the nearest that there is now. Rows may have been added, in any order."""
    lost = []
    for row in released:
        if not any(next(differences(row, candidate), None) is None for candidate in current):
            strings = set(json.dumps(row).split('"'))
            nearest = max(
                current, key=lambda other: len(strings.intersection(json.dumps(other).split('"'))), default={}
            )
            lost.append(list(differences(row, nearest)))
    return lost


def rows_in(store, lines):
    return [line["row"] for line in lines if line["store"] == store]


def as_imported(row):
    """An approval that was waiting arrives withdrawn, and a sub-agent's tokens are counted with what it shared."""
    row = copy.deepcopy(row)
    if row.get("approval", {}).get("state") == "waiting":
        row["approval"]["state"] = "withdrawn"
    if row.get("context", {}).get("parent"):
        del row["context"]["metadata"]["token_count"]
    return row


@pytest.mark.parametrize(
    ("released", "current", "count"),
    [
        ({"hits": [{"id": "a"}]}, {"hits": [{"id": "a", "new": 1}], "more": 2}, 0),
        ({"hits": [{"id": "a"}]}, {"hits": [{"id": "b"}]}, 1),
        ({"hits": [{"id": "a"}]}, {"hits": []}, 1),
        ({"hits": [{"key": None}]}, {"hits": [{}]}, 1),
    ],
    ids=["added", "changed", "lost row", "lost field"],
)
def test_the_comparison_forgives_only_added_fields(released, current, count):
    assert len(list(differences(released, current))) == count


@pytest.mark.parametrize(
    ("source", "name"),
    [(source, name) for source in ALL for name, asked in ANSWERS.items() if asked["exported"] or source != "export"],
    indirect=["source"],
)
def test_a_command_answers_as_it_did_in_the_release(source, name):
    assert list(differences(ANSWERS[name]["answer"], source.answers[name])) == []


@pytest.mark.parametrize("store", STORES)
@opening(*ALL)
def test_every_row_of_a_store_comes_back(source, store, stored, request):
    for user in USERS:
        released = rows_in(store, rows_of(export_of(user, stored).read_text(encoding="utf-8")))
        if request.node.callspec.params["source"] == "export":
            released = list(map(as_imported, released))

        assert released or user != ADA
        assert lost_rows(released, rows_in(store, source.rows[user])) == []


@opening(*ALL)
def test_search_finds_stored_records(source):
    wanted = {
        (ADA, "staging database port"): "The staging database listens on port 5433.",
        (ADA, "回程的航班"): "回程的航班是三月十二日，从波尔图起飞。",
        # These share no word with their records, so only a vector finds them. The last had none when it was stored.
        (ADA, "dark theme"): "用户喜欢深色主题",
        (LIN, "peanut allergy"): "我对花生过敏",
        (ADA, "自行车停在哪里"): "My bicycle is parked behind the library.",
    }
    results = source.hub.batch(
        "memory", "search", "-k", 3, lines=[{"user": user, "text": query} for user, query in wanted]
    )

    for text, result in zip(wanted.values(), results, strict=True):
        assert text in [hit["text"] for hit in result["hits"]]


@opening(*ALL)
def test_search_finds_stored_documents_whose_files_are_gone(source):
    wanted = {"How long does a refund take?": "fourteen days", "从哪里发货": "杭州仓库", "春节": "Spring Festival"}
    results = source.hub.batch("--user", ADA, "knowledge", "search", "-k", 2, lines=wanted)

    for words, result in zip(wanted.values(), results, strict=True):
        assert words in " ".join(hit["text"] for hit in result["hits"])


@opening(*ALL)
def test_a_taught_request_still_goes_to_its_skill(source):
    plan = source.json("skill", "chain", "pull up purchase 12")

    assert [step["skill"] for step in plan["steps"]] == ["find-order"]


@opening(*ALL)
def test_the_promoted_skill_still_runs(source):
    reply = source.json("skill", "do", "run chase-order number=31", "--yes")

    assert "told buyer31@example.com by sms" in reply["text"]


@opening(*WITH_A_JOURNAL)
def test_approving_a_promoted_skills_waiting_step_finishes_its_turn(source):
    reply = source.json("approve", IDS["promoted_approval"])

    assert (reply["session"], reply["status"]) == ("waiting", "answered")
    assert "told buyer23@example.com by sms" in reply["text"]


@opening(*WITH_A_JOURNAL)
def test_approving_a_waiting_built_in_skill_runs_it(source):
    source.json("approve", IDS["built_in_approval"])

    assert "blue drawer" in str(source.json("memory", "list", "--kind", "fact")["records"])


@opening(*WITH_A_JOURNAL)
def test_a_dead_letter_can_still_be_delivered(source):
    source.json("bus", "retry", IDS["dead_letter"])

    assert wait_for(lambda: "parcel_delivered" in str(source.json("graph", "explain", IDS["dead_letter"])), 20)


@opening(*ALL)
def test_a_forgotten_record_cannot_be_shown(source):
    shown = source.hub.run("--user", ADA, "memory", "show", IDS["forgotten"], "--json")

    assert json.loads(shown.stdout)["error"]["code"] == "not_found"


@opening(*ALL)
def test_forgotten_text_is_in_no_store(source):
    exported = json.dumps(source.rows, ensure_ascii=False)

    assert [word for word in FORGOTTEN_WORDS if word in exported] == []


@opening(*WITH_A_JOURNAL)
def test_a_forgotten_message_cannot_be_imported_again(source):
    counts = source.json("memory", "import", "-", stdin=as_lines([FORGOTTEN_MESSAGE]))

    assert counts["added"] == 0


def test_the_fixtures_hold_no_forgotten_text(stored):
    holders = [place for place, data in stored_bytes(stored) for word in FORGOTTEN_WORDS if word.encode() in data]

    assert holders == []


def test_a_web_token_still_reaches_its_users_data(home):
    with home.hub.start("web", "--port", 0, "--json") as server:
        try:
            address = urlsplit(json.loads(server.stdout.readline())["url"])
            connection = HTTPConnection(address.hostname, address.port, timeout=60)
            headers = {"Authorization": f"Bearer {EXPECTED['token']}"}
            connection.request("GET", "/api/memory/search?text=staging", headers=headers)
            body = connection.getresponse().read().decode()
            connection.close()
        finally:
            server.terminate()

    assert "port 5433" in body


def test_doctor_finds_nothing_to_mend_in_the_released_home(stored):
    with new_home(stored) as hub:
        shutil.copytree(stored / "home" / "data", hub.home / "data")
        report = hub.json("doctor")

    assert "rebuilt" not in str(report)
