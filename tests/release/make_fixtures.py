"""Has a released `mnemobus` write a home, a backup and exports, and records what it answers about them.

    git worktree add /tmp/released a350770
    uv sync --project /tmp/released
    uv run python -m tests.release.make_fixtures /tmp/released/.venv/bin/mnemobus

The fixtures stand for data that users hold. Never make them again with later code, or to get a test to pass.
"""

import argparse
import io
import json
import lzma
import os
import re
import shutil
import sqlite3
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from tests.release.stored import FIXTURES, FORGOTTEN_MESSAGE, FORGOTTEN_WORDS, USERS, stored_bytes
from tests.support.installation import as_lines, wait_for
from tests.support.scripted_model import ScriptedModel

ADA, LIN = USERS
WORKSPACE = Path("/tmp/mnemobus-release")
"""Fixed, because the stores hold the paths of projects and files. It is removed at the end."""
HOME, PROJECT, BACKUP, EXPORTS = (WORKSPACE / name for name in ("home", "project", "backup", "exports"))
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")

MAY_BE_EMPTY = {
    "journal.acks": "It holds an acknowledgement only until the events before it have theirs.",
    **dict.fromkeys(
        (f"knowledge.chunks_{part}" for part in ("model", "pending", "signatures", "vectors")),
        "Chunks are indexed by their words alone. Their pieces have the vectors.",
    ),
    "knowledge.pieces_words_idx": "Pieces are indexed by their vectors alone. Their chunks have the words.",
}

SETTINGS = """\
[skills]
paths = ["shop.py"]

[actors]
plugins = ["courier.py"]
"""
SHOP = '''\
from mnemobus.actors.skills import SkillError, skill


@skill(effects="read", examples=["look up order {number}", "查询订单{number}"])
def find_order(number: int) -> dict:
    """Look an order up by its number."""
    if number > 900:
        raise SkillError(f"There is no order {number}.")
    return {"buyer": f"buyer{number}@example.com", "total": number * 2}


@skill(effects="external", examples=["notify the buyer", "通知买家"])
def notify(address: str, channel: str = "mail") -> str:
    """Notify somebody."""
    return f"told {address} by {channel}"
'''
COURIER = '''\
import os

from mnemobus.actors.skills import SkillProvider, skill
from mnemobus.bus import InputError, on
from mnemobus.schemas import Event


class ParcelSent(Event):
    city: str


class ParcelDelivered(Event):
    city: str


class Courier(SkillProvider):
    @on
    async def deliver(self, parcel: ParcelSent) -> None:
        if parcel.city == os.environ.get("CLOSED_CITY"):
            raise InputError(f"The road to {parcel.city} is closed.")
        await self.publish(ParcelDelivered(parcel.city))

    @skill(effects="read", examples=["track parcel {number}"])
    def track_parcel(self, number: int) -> str:
        """Say where a parcel is."""
        return f"Parcel {number} is on its way."
'''
DOCUMENTS = {
    "refunds.md": "# Refunds\n\nA refund takes fourteen days.\n\n## Gifts\n\nGift cards cannot be refunded.\n",
    "发货.md": "# 发货\n\n订单在两个工作日内从杭州仓库发出。\n",
    "holidays.md": "# Holidays\n\nThe warehouse closes for the Spring Festival.\n",
    "sales.csv": "date,region,amount\n2026-03-01,华东,120\n2026-03-02,华北,80\n2026-03-03,华东,45\n",
}
PAST_MESSAGES = [
    ("user", "Ada", "We land in Lisbon on 6 March 2026, and stay at the Alfama guesthouse."),
    ("agent", None, "I have booked the airport shuttle for 14:30."),
    ("user", "Ada", "We decided to take the train to Porto instead of renting a car."),
    ("user", "小林", "回程的航班是三月十二日，从波尔图起飞。"),
    ("system", None, "The itinerary was shared."),
]


class Release:
    """The released program, in an environment that holds nothing of this machine but the embedding model."""

    def __init__(self, program: Path) -> None:
        self._program = program
        self._environment = {
            "PATH": os.defpath,
            "HOME": str(WORKSPACE / "person"),
            "XDG_CACHE_HOME": str(CACHE),
            "TZ": "UTC",
            "LANG": "C.UTF-8",
            "CLOSED_CITY": "拉萨",
            "MNEMOBUS_HOME": str(HOME),
            "MNEMOBUS_MEMORY__IDLE_MINUTES": "0.05",
            "MNEMOBUS_MEMORY__USE_MODEL": "false",
        }
        self._settings: dict[str, str] = {}

    def __call__(
        self, *arguments: object, user: str = ADA, stdin: str = "", cwd: Path = PROJECT, status: int = 0
    ) -> Any:
        done = subprocess.run(
            [self._program, "--user", user, *map(str, arguments), "--json"],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            env=self._environment | self._settings,
            cwd=cwd,
        )
        if done.returncode != status:
            raise SystemExit(f"{arguments} exited with {done.returncode}: {done.stdout}{done.stderr}")
        return json.loads(done.stdout)

    @contextmanager
    def hub(self, **settings: str) -> Iterator[None]:
        """The block's first command starts it, with settings given as `section__key=value`."""
        self._settings = {f"MNEMOBUS_{name.upper()}": value for name, value in settings.items()}
        try:
            yield
            self.settle()
        finally:
            self("stop")

    def settle(self) -> None:
        """Wait until every event is handled and every conversation summarised."""
        unsummarised = "SELECT count(*) FROM sessions WHERE summarised < position"
        wait_for(lambda: not any(actor["lag"] for actor in self("status")["actors"]))
        wait_for(lambda: select(HOME / "data" / "memory.db", unsummarised) == [0])


def select(database: Path, query: str) -> list[Any]:
    with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection:
        return [row[0] for row in connection.execute(query)]


def write_memories(release: Release) -> dict[str, str]:
    release("memory", "add", "The staging database listens on port 5433.", "--category", "infrastructure")
    release("memory", "add", "用户喜欢深色主题", "--kind", "preference")
    release("memory", "add", "I use vim.", "--key", "editor")
    keyed = release("memory", "add", "I use Helix.", "--key", "editor")["id"]
    mistaken = release("memory", "add", "The standup is at nine.")["id"]
    correction = release("memory", "add", "The standup is at half past ten.", "--replaces", mistaken)["id"]
    release("memory", "profile", "--set", "expertise=expert")
    messages = [
        {"session": "trip", "role": role, "text": text, "time": f"2026-03-02T09:3{minute}:00+08:00"}
        | ({"speaker": speaker} if speaker else {})
        for minute, (role, speaker, text) in enumerate(PAST_MESSAGES)
    ]
    release("memory", "import", "-", stdin=as_lines(messages))
    task = release("task", "add", "Tune the slow query", "--description", "The orders table is scanned whole.")["id"]
    release("task", "done", task, "--result", "An index on the customer column.")
    release("task", "add", "整理季度报表")
    release("memory", "add", "我对花生过敏", user=LIN)
    release("ask", "我住在杭州。", "--session", "闲聊", user=LIN)
    release("ask", "我住在哪里？", "--session", "闲聊", user=LIN)
    return {"keyed": keyed, "correction": correction}


def write_conversation(release: Release) -> dict[str, str]:
    release("knowledge", "add", "refunds.md", "发货.md")
    release("agent", "teach", "写一首关于仓库的短诗", "--type", "creative")
    release("agent", "context", "How long does a refund take?")
    release("ask", "My desk is on the third floor.", "--session", "office")
    release("ask", "Actually, my desk is on the fifth floor.", "--session", "office")
    answered = release("ask", "Which port does the staging database use?", "--session", "office")["turn"]
    return {"answered": answered}


def write_skills(release: Release) -> dict[str, str]:
    lessons = [{"text": "pull up purchase 12", "steps": ["find-order"]}, {"text": "随便聊聊订单吧", "steps": []}]
    release("skill", "teach", "-", stdin=as_lines(lessons))
    analysed = release("skill", "do", "analyze sales.csv and make a Markdown report", "--session", "shop")["turn"]
    release("skill", "feedback", analysed, "good")
    release("skill", "do", "track parcel 5", "--session", "shop")
    failed = release("skill", "do", "look up order 950", "--session", "shop", status=1)["turn"]
    release("graph", "import", "-", stdin=as_lines(map(imported_run, (11, 12, 13))))
    patterns = release("graph", "patterns")["patterns"]
    (pattern,) = (pattern for pattern in patterns if pattern["steps"] == ["find-order", "notify"])
    release("graph", "promote", pattern["id"], "--name", "chase-order")
    return {"failed": failed}


def imported_run(number: int) -> dict[str, Any]:
    buyer = f"buyer{number}@example.com"
    calls = [
        ("find-order", {"number": number}, json.dumps({"buyer": buyer, "total": 2 * number})),
        ("notify", {"address": buyer, "channel": "sms"}, f"told {buyer} by sms"),
    ]
    messages: list[dict[str, Any]] = [{"role": "user", "content": f"chase up the late order {number}"}]
    for tool, arguments, result in calls:
        call = {"id": tool, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": tool, "content": result})
    return {"id": f"run-{number}", "messages": [*messages, {"role": "assistant", "content": "Done."}], "success": True}


def write_approvals(release: Release) -> dict[str, str]:
    """A turn resumes in its own folder, so those that wait are sent from the one that every machine has."""

    def held_up(request: str, session: str, *flags: str) -> str:
        refusal = release("skill", "do", request, "--session", session, *flags, cwd=Path("/"), status=4)
        return refusal["error"]["approvals"][0]["id"]

    release("approve", held_up("run chase-order number=21", "approved"))
    release("deny", held_up("run chase-order number=22", "denied"))
    return {
        "promoted_approval": held_up("run chase-order number=23", "waiting"),
        "built_in_approval": held_up("remember that the spare key is in the blue drawer", "等待", "--mode", "manual"),
    }


def write_forgotten(release: Release) -> dict[str, str]:
    fact = release("memory", "add", "The guest network is called quokka.")["id"]
    quoting = release("ask", "What is the guest network called?", "--session", "guests")
    assert "quokka" in quoting["text"], quoting
    release("memory", "import", "-", stdin=as_lines([FORGOTTEN_MESSAGE]))
    for word in FORGOTTEN_WORDS:
        release("memory", "forget", "--matching", word, "--yes")
    return {"forgotten": fact}


def write_dead_letter(release: Release) -> dict[str, str]:
    parcel = release("bus", "publish", "parcel_sent", '{"city": "拉萨"}')["id"]
    wait_for(lambda: release("bus", "dead")["dead"])
    return {"dead_letter": parcel}


def write_model_turns(release: Release, model: ScriptedModel) -> dict[str, str]:
    model.script += [[("find-order", '{"number": 7}')], "Order 7 can be refunded in fourteen days.", "两个工作日。"]
    prompted = release("ask", "Can order 7 be refunded? See @refunds.md", "--session", "model")["turn"]
    release("agent", "delegate", "发货要多久？", "--session", "model", "--inherit", "shallow")
    return {"prompted": prompted}


def record_answers(release: Release, ids: dict[str, str]) -> dict[str, Any]:
    """Only what is stored is kept: nothing that is ranked, worded or guessed when it is asked for."""
    answers = {}

    def record(name: str, *arguments: object, user: str = ADA, exported: bool = True, without: tuple = ()) -> Any:
        answer = without_keys(release(*arguments, user=user), without)
        answers[name] = {"user": user, "arguments": list(map(str, arguments)), "exported": exported, "answer": answer}
        return answer

    # An import makes summaries again, and not at once.
    kinds = [word for kind in ("message", "fact", "preference", "pattern", "task") for word in ("--kind", kind)]
    record("records", "memory", "list", "--all", *kinds)
    record("second user's records", "memory", "list", "--all", *kinds, user=LIN)
    record("summaries", "memory", "list", "--all", "--kind", "summary", exported=False)
    record("conversations", "conversation", "list", exported=False)
    record("keyed fact", "memory", "show", ids["keyed"])
    record("correction", "memory", "show", ids["correction"])
    record("profile", "memory", "profile", without=("style", "language", "topics", "last_interaction"))
    record("tasks", "task", "list")
    record("history", "history", "--session", "office")
    record("documents", "knowledge", "list")
    record("routings", "skill", "history")
    record("promoted skill", "skill", "show", "chase-order", without=("links", "description"))
    record("approvals", "approvals", exported=False)
    # An import gives a shallow sub-agent its own copy of what it shared, and counts its tokens again.
    contexts = record("contexts", "agent", "contexts", exported=False)["contexts"]
    record("context", "agent", "show", next(context["id"] for context in contexts if context["session"] == "model"))
    record("answered turn", "graph", "explain", ids["answered"])
    record("failed turn", "graph", "explain", ids["failed"])
    record("prompts", "graph", "explain", ids["prompted"], "--prompt")
    record("failures", "graph", "failures", without=("suggestion", "learnt"))
    record("patterns", "graph", "patterns")
    record("uses", "graph", "uses", PROJECT / "sales.csv")
    # An import measures the turns again, and so leaves out the forgotten one.
    by_the_clock = ("since", "step_hours", "series", "warnings")
    record("measures", "graph", "stats", "--days", 3660, exported=False, without=by_the_clock)
    record("dead letters", "bus", "dead", exported=False)
    return answers


def without_keys(value: Any, keys: tuple[str, ...]) -> Any:
    if isinstance(value, dict):
        return {key: without_keys(inner, keys) for key, inner in value.items() if key not in keys}
    return [without_keys(item, keys) for item in value] if isinstance(value, list) else value


def check_tables(folder: Path) -> None:
    ordinary = "SELECT name FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE 'CREATE VIRTUAL%'"
    empty = {
        f"{database.stem}.{table}"
        for database in folder.glob("*.db")
        for table in select(database, ordinary)
        if select(database, f'SELECT count(*) FROM "{table}"') == [0]
    }
    if unexplained := sorted(empty - MAY_BE_EMPTY.keys()):
        raise SystemExit(f"{folder} has no rows in {unexplained}. Write some, or give the reason in MAY_BE_EMPTY.")


def check_bytes(folder: Path, program: Path) -> None:
    """Nothing stored may be forgotten text, be particular to this machine, or name a module that could move."""
    unwanted = [*FORGOTTEN_WORDS, f"{Path.home()}/", str(CACHE), str(program.parents[2])]
    pattern = re.compile("|".join([*map(re.escape, unwanted), r"mnemobus[./](actors|bus|schemas)[\w./]*"]).encode())
    if found := {
        (place, match[0].decode()) for place, data in stored_bytes(folder) for match in pattern.finditer(data)
    }:
        raise SystemExit(f"{folder} holds {sorted(found)}.")


def packed(paths: list[Path]) -> bytes:
    """Return a .tar.xz that names no owner. In one archive, the backup adds little to the home that it repeats."""

    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        # Not `member.replace`, which copies the whole archive so far for each member.
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path in paths:
            tar.add(path, path.relative_to(WORKSPACE), filter=anonymous)
    return lzma.compress(archive.getvalue())


def make(program: Path) -> None:
    for folder in (HOME, PROJECT, EXPORTS):
        folder.mkdir()
    own_files = {"config.toml": SETTINGS, "shop.py": SHOP, "courier.py": COURIER}
    for folder, files in ((HOME, own_files), (PROJECT, DOCUMENTS)):
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
    release, ids = Release(program), {}

    with release.hub():
        for write in (write_memories, write_conversation, write_skills, write_approvals, write_forgotten):
            ids |= write(release)
        ids |= write_dead_letter(release)
        wait_for(lambda: release("memory", "list", "--kind", "pattern")["records"], seconds=120)
    with ScriptedModel() as model, release.hub(**{f"model__{key}": value for key, value in model.settings.items()}):
        ids |= write_model_turns(release, model)
        release.settle()
        wait_for(lambda: not release("memory", "index")["pending"])
    # With no embedder, so that these rows still await their vectors when a later version opens them.
    with release.hub(actors__skip='["embedder"]'):
        release("memory", "add", "My bicycle is parked behind the library.")
        release("knowledge", "add", "holidays.md")
        token = release("token", "add", "editor")["token"]
        release.settle()
        answers = record_answers(release, ids)
        for number, user in enumerate(USERS):
            release("export", EXPORTS / f"user-{number}.jsonl", user=user)
        release("backup", BACKUP)

    # Packed first, since reading a store leaves SQLite's -shm and -wal files beside it.
    archive = packed([*(HOME / name for name in (*own_files, "data", "keys")), BACKUP, EXPORTS])
    for folder in (HOME / "data", BACKUP, EXPORTS):
        check_bytes(folder, program)
        check_tables(folder)
    (FIXTURES / "stored.tar.xz").write_bytes(archive)
    # One answer to a line, which keeps the file small and still lets a search find it.
    lines = [f"{json.dumps(name)}: {json.dumps(answer, ensure_ascii=False)}" for name, answer in answers.items()]
    body = ",\n".join(lines)
    expected = f'{{"ids": {json.dumps(ids)},\n"token": {json.dumps(token)},\n"answers": {{\n{body}\n}}}}\n'
    (FIXTURES / "expected.json").write_text(expected, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=Path, help="the released `mnemobus` command")
    program = parser.parse_args().program.absolute()
    if WORKSPACE.exists():
        raise SystemExit(f"{WORKSPACE} exists. Remove it, if no other run is using it.")
    WORKSPACE.mkdir()
    try:
        make(program)
    except BaseException:
        print(f"{WORKSPACE} is left as it is, to be looked at.")
        raise
    shutil.rmtree(WORKSPACE)


if __name__ == "__main__":
    main()
