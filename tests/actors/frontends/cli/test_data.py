import json
import shutil
import sqlite3
import threading
from contextlib import closing
from pkgutil import resolve_name
from types import SimpleNamespace

import pytest

from mnemobus.actors import BUILT_IN, STORE_FORMATS
from mnemobus.actors.client import Client
from mnemobus.bus.broker import journal
from mnemobus.bus.sqlite import driver
from tests.support.installation import installation, wait_for

KEYWORDS_ONLY = {"actors__skip": '["embedder"]'}


DAMAGES = {
    "may be cut short": lambda lines: lines[:-1],
    "does not fit": lambda lines: [*lines[:-1], json.dumps({"store": json.loads(lines[-1])["store"], "row": {}})],
    "newer mnemobus": lambda lines: [lines[0].replace('"version":1', '"version":99'), *lines[1:]],
    "not from `mnemobus export`": lambda lines: lines[1:],
}


class TestExport:
    @pytest.fixture(scope="class")
    @staticmethod
    def export(class_cli, tmp_path_factory):
        folder = tmp_path_factory.mktemp("export")
        (folder / "faq.md").write_text("退款需要十四天。")
        class_cli.json("knowledge", "add", folder / "faq.md")
        class_cli.json("memory", "add", "用户喜欢深色主题")
        turn = class_cli.json("ask", "我喜欢什么主题？")["turn"]
        class_cli.json("export", path := folder / "all.jsonl")
        return SimpleNamespace(path=path, lines=path.read_text().splitlines(), turn=turn)

    @pytest.fixture
    def added(self, cli, export):
        """How many rows another user gains from importing it twice, as an editor on Windows would save it."""
        saved = "\ufeff" + "\r\n\r\n".join(export.lines)
        return [cli.json("import", "-", stdin=saved)["added"] for _ in range(2)]

    def test_only_its_owner_may_read_it(self, export):
        assert export.path.stat().st_mode & 0o777 == 0o600

    @pytest.mark.parametrize("problem", DAMAGES)
    def test_a_damaged_one_imports_nothing(self, cli, export, problem):
        refusal = cli.json("import", "-", stdin="\n".join(DAMAGES[problem](export.lines)), status=2)

        assert problem in refusal["error"]["message"] and cli.json("memory", "list")["records"] == []

    def test_every_row_is_imported_once(self, export, added):
        assert added == [len(export.lines) - 1, 0]

    @pytest.mark.usefixtures("added")
    def test_imported_for_another_user_it_gives_the_same_answers(self, class_cli, cli, export):
        for command in (
            ("memory", "search", "dark theme"),
            ("knowledge", "search", "退款"),
            ("graph", "explain", export.turn),
        ):
            mine, theirs = ({**user.json(*command), "sources": None} for user in (class_cli, cli))
            assert mine == theirs


@pytest.fixture(scope="module")
def restored(tmp_path_factory):
    """A home that was backed up under load, written to further, and restored."""
    backup = tmp_path_factory.mktemp("backups") / "backup"
    with installation(**KEYWORDS_ONLY) as made:
        made.json("memory", "add", "first")
        acknowledged, stopping = [], threading.Event()

        def load(name):
            with Client(made.home, start=False) as client:
                while not stopping.is_set():
                    text = f"Item {name}{len(acknowledged)} is blue."
                    acknowledged.append(
                        client.ask(text, session=name).turn if name == "turn" else client.remember(text)
                    )

        threads = [threading.Thread(target=load, args=(name,)) for name in ("a", "b", "turn")]
        try:
            for thread in threads:
                thread.start()
            wait_for(lambda: len(acknowledged) > 30)
            before = set(acknowledged)
            made.json("backup", backup)
            count = len(acknowledged)
            wait_for(lambda: len(acknowledged) > count + 10)
        finally:
            stopping.set()
            for thread in threads:
                thread.join()
        with closing(sqlite3.connect(f"file:{backup}/journal.db?immutable=1", uri=True)) as db:
            journaled = dict(db.execute("SELECT id, topic FROM events WHERE topic IN ('add_memory', 'user_message')"))
        assert made.json("restore", backup)["replaced"]
        made.json("graph", "stats")
        wait_for(lambda: not any(actor["lag"] for actor in made.actors().values()))
        yield SimpleNamespace(hub=made, backup=backup, before=before, last=acknowledged[-1], journaled=journaled)


def test_a_backup_taken_under_load_restores_exactly_the_writes_made_before_it(restored):
    held = {record["id"] for record in restored.hub.json("memory", "list", "--all")["records"]}

    assert restored.before <= held == set(restored.journaled) and restored.last not in held


def test_a_restored_home_finishes_the_turns_that_were_open(restored):
    records = restored.hub.json("history", "--session", "turn", "-n", 9999)["records"]

    assert [record["role"] for record in records].count("agent") == list(restored.journaled.values()).count(
        "user_message"
    )


def test_a_backup_does_not_overwrite_another(restored):
    assert "not empty" in restored.hub.run("backup", restored.backup).stderr


def test_a_damaged_backup_leaves_the_hub_running(restored, tmp_path):
    damaged = shutil.copytree(restored.backup, tmp_path / "backup")
    (damaged / "memory.db").write_bytes(b"damaged")

    assert "nothing was restored" in restored.hub.run("restore", damaged).stderr and restored.hub.actors()


def test_doctor_rebuilds_a_damaged_index():
    with installation(**KEYWORDS_ONLY) as made:
        made.json("memory", "add", "用户喜欢深色主题")
        for damage in ("DELETE FROM records_entries", "DROP TABLE records_words_config"):
            with closing(driver.connect(made.home / "data" / "memory.db")) as db, db:
                db.execute(damage)
            assert "rebuilt from 1 rows" in str(made.json("doctor"))
        assert "rebuilt" not in str(made.json("doctor")) and made.json("memory", "search", "主题")["hits"]


def test_a_newer_home_is_refused_untouched():
    with installation(**KEYWORDS_ONLY) as made:
        made.json("memory", "add", "用户喜欢深色主题")
        made.json("stop")
        with closing(sqlite3.connect(made.home / "data" / "skills.db")) as db:
            db.execute("PRAGMA user_version = 99")

        def contents():
            return {path.name: path.read_bytes() for path in (made.home / "data").iterdir()}

        before = contents()
        assert "newer mnemobus" in made.json("memory", "list", status=2)["error"]["message"]
        assert "newer mnemobus" in str(made.json("doctor", status=1)) and contents() == before


def test_the_listed_formats_are_those_of_the_stores():
    actors = {name: resolve_name(target) for name, target in BUILT_IN.items()}
    formats = {name: len(actor.migrations) for name, actor in actors.items() if hasattr(actor, "migrations")}

    assert {**formats, "journal": len(journal.MIGRATIONS)} == STORE_FORMATS


def chatgpt_node(parent, role, *parts, **more):
    return {
        "parent": parent,
        "message": {"author": {"role": role}, "create_time": 1767225600.5, "content": {"parts": parts}, **more},
    }


CHATGPT = {
    "conversation_id": "c1",
    "current_node": "e",
    "mapping": {
        "root": {"parent": None, "message": None},
        "a": chatgpt_node("root", "system", ""),
        "abandoned": chatgpt_node("a", "user", "a first draft"),
        "b": chatgpt_node("a", "user", {"content_type": "image_asset_pointer"}, "我住在杭州"),
        "c": chatgpt_node("b", "assistant", "search()", recipient="browser"),
        "d": chatgpt_node("c", "tool", "results"),
        "e": chatgpt_node("d", "assistant", "Noted."),
    },
}
CLAUDE = {
    "uuid": "c1",
    "chat_messages": [
        {"uuid": "1", "sender": "human", "text": "我住在杭州", "content": [], "created_at": "2026-01-01T00:00:00.5Z"},
        {
            "uuid": "2",
            "sender": "assistant",
            "text": "",
            "content": [{"type": "thinking", "text": "hm"}, {"type": "text", "text": "Noted."}],
        },
    ],
}
PLAIN = [
    {"role": "user", "content": [{"type": "text", "text": "我住在杭州"}], "timestamp": "January 1, 2026 12:00"},
    {"role": "assistant", "content": None, "tool_calls": []},
    {"role": "tool", "content": "results"},
    {"role": "assistant", "content": "Noted."},
]


@pytest.mark.parametrize(
    "document", [[CHATGPT], [CLAUDE], PLAIN, {"messages": PLAIN}], ids=["chatgpt", "claude", "array", "object"]
)
def test_other_programs_conversations_are_imported_once(cli, document):
    saved = "\ufeff\r\n" + json.dumps(document, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    added = [cli.json("memory", "import", "-", stdin=text)["added"] for text in (saved, json.dumps(document))]
    said, heard = sorted(cli.json("memory", "list")["records"], key=lambda record: record["role"], reverse=True)

    assert added == [2, 0] and (said["text"], heard["text"]) == ("我住在杭州", "Noted.")
    assert said["session"] == heard["session"] and said["time"][:7] in ("2025-12", "2026-01")
