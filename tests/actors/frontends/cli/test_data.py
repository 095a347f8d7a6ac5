import json
import sqlite3
import threading
from contextlib import closing
from pkgutil import resolve_name

import pytest

from mnemobus.actors import BUILT_IN, STORE_FORMATS
from mnemobus.actors.client import Client
from mnemobus.bus.broker import journal
from mnemobus.bus.sqlite import driver
from tests.support.installation import installation, wait_for

KEYWORDS_ONLY = {"actors__skip": '["embedder"]'}


def test_an_export_imported_for_another_user_gives_the_same_answers_and_a_damaged_one_nothing(cli, tmp_path):
    (tmp_path / "faq.md").write_text("退款需要十四天。")
    cli.json("knowledge", "add", tmp_path / "faq.md")
    cli.json("memory", "add", "用户喜欢深色主题")
    turn = cli.json("ask", "我喜欢什么主题？")["turn"]
    path, other = tmp_path / "all.jsonl", ("--user", f"{cli.user}-2")
    cli.json("export", path)
    lines = path.read_text().splitlines()
    damaged = {
        "may be cut short": lines[:-1],
        "does not fit": [*lines[:-1], json.dumps({"store": json.loads(lines[-1])["store"], "row": {}})],
        "newer mnemobus": [lines[0].replace('"version":1', '"version":99'), *lines[1:]],
        "not from `mnemobus export`": lines[1:],
    }
    for problem, text in damaged.items():
        assert problem in cli.json("import", "-", *other, stdin="\n".join(text), status=2)["error"]["message"]
    assert cli.json("memory", "list", *other)["records"] == []
    saved = "\ufeff" + "\r\n\r\n".join(lines)

    assert [cli.json("import", "-", *other, stdin=saved)["added"] for _ in range(2)] == [len(lines) - 1, 0]
    assert path.stat().st_mode & 0o777 == 0o600
    for command in (("memory", "search", "dark theme"), ("knowledge", "search", "退款"), ("graph", "explain", turn)):
        mine, theirs = ({**cli.json(*command, *who), "sources": None} for who in ((), other))
        assert mine == theirs


def test_a_backup_taken_under_load_restores_every_acknowledged_write_and_finishes_its_turns(tmp_path):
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
            made.json("backup", tmp_path / "backup")
            count = len(acknowledged)
            wait_for(lambda: len(acknowledged) > count + 10)
        finally:
            stopping.set()
            for thread in threads:
                thread.join()
        assert "not empty" in made.run("backup", tmp_path / "backup").stderr
        with closing(sqlite3.connect(f"file:{tmp_path}/backup/journal.db?immutable=1", uri=True)) as db:
            journaled = dict(db.execute("SELECT id, topic FROM events WHERE topic IN ('add_memory', 'user_message')"))
        assert made.json("restore", tmp_path / "backup")["replaced"]
        made.json("graph", "stats")
        wait_for(lambda: not any(each["lag"] for each in made.actors().values()))
        held = {each["id"] for each in made.json("memory", "list", "--all")["records"]}
        replies = [each["role"] for each in made.json("history", "--session", "turn", "-n", 9999)["records"]].count(
            "agent"
        )
        (tmp_path / "backup" / "memory.db").write_bytes(b"damaged")

        assert before <= held == set(journaled) and acknowledged[-1] not in held
        assert replies == list(journaled.values()).count("user_message")
        assert "nothing was restored" in made.run("restore", tmp_path / "backup").stderr and made.actors()


def test_doctor_rebuilds_a_damaged_index_and_a_newer_home_is_refused_untouched():
    with installation(**KEYWORDS_ONLY) as made:
        made.json("memory", "add", "用户喜欢深色主题")
        for damage in ("DELETE FROM records_entries", "DROP TABLE records_words_config"):
            with closing(driver.connect(made.home / "data" / "memory.db")) as db, db:
                db.execute(damage)
            assert "rebuilt from 1 rows" in str(made.json("doctor"))
        assert "rebuilt" not in str(made.json("doctor")) and made.json("memory", "search", "主题")["hits"]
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
    formats = {name: len(each.migrations) for name, each in actors.items() if hasattr(each, "migrations")}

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
    said, heard = sorted(cli.json("memory", "list")["records"], key=lambda each: each["role"], reverse=True)

    assert added == [2, 0] and (said["text"], heard["text"]) == ("我住在杭州", "Noted.")
    assert said["session"] == heard["session"] and said["time"][:7] in ("2025-12", "2026-01")
