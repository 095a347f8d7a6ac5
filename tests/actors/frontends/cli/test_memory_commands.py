import pexpect
import psutil
import pytest

from tests.support.disk import files_holding
from tests.support.installation import PROGRAM, as_lines, wait_for

TASKS = [
    "设计登录页面",
    "给新同事写入职文档",
    "PostgreSQL 索引优化",
    "预订团建场地",
    "升级 React 到 19",
    "优化招聘流程",
    "Renew the TLS certificate",
]


def texts(cli, *options):
    return [record["text"] for record in cli.json("memory", "list", *options)["records"]]


def test_list_pages_and_filters_and_show_gives_the_history(cli):
    lines = [{"text": f"note {number}", "time": f"2025-03-{number + 1:02}"} for number in range(25)]
    cli.json("memory", "import", "-", stdin=as_lines(lines))
    old, _ = cli.batch("memory", "add", "--key", "shell", lines=["bash", "fish"])
    first = cli.json("memory", "list")

    assert (len(first["records"]), len(texts(cli, "--all"))) == (20, 27)
    assert texts(cli, "--before", first["next"]) == [f"note {number}" for number in range(6, -1, -1)]
    assert texts(cli, "--since", "2025-03-02", "--until", "March 3, 2025") == ["note 2", "note 1"]
    assert [each["text"] for each in cli.json("memory", "show", old["id"])["history"]] == ["bash", "fish"]
    assert "UNTIL" in cli.run("memory", "show", old["id"]).stdout and "replaced by" in cli.run("memory", "list").stdout
    assert cli.json("memory", "show", "nothing", status=3) and cli.json("memory", "index")["pending"] == 0


def test_a_conversation_is_found_from_any_folder_and_the_current_project_ranks_higher(cli, tmp_path):
    for name in ("shop", "blog"):
        (tmp_path / name).mkdir()
        cli.json("ask", f"The login form of the {name} needs a captcha", "--session", name, cwd=tmp_path / name)
    cli.json("ask", "我们决定周五去爬山", "--session", "hike")

    for here, there in (("shop", "blog"), ("blog", "shop")):
        hits = cli.json("conversation", "search", "login captcha", cwd=tmp_path / here)["hits"]
        assert [(hit["session"], hit["project"]) for hit in hits[:2]] == [
            (name, str(tmp_path / name)) for name in (here, there)
        ]
    assert "captcha" in hits[0]["summary"] and "login form" in hits[0]["topics"]
    assert cli.run("conversation", "search", "hiking").stdout.startswith("hike ")
    assert [each["session"] for each in cli.json("conversation", "list")["conversations"]] == ["hike", "blog", "shop"]
    assert "user: 我们决定周五去爬山" in cli.run("conversation", "show", "hike").stdout
    assert cli.json("conversation", "show", "none", status=3)


def test_tasks_are_found_by_meaning_by_part_and_by_likeness(cli):
    ids = dict(zip(TASKS, (each["id"] for each in cli.batch("task", "add", lines=TASKS)), strict=True))
    slow = cli.json("task", "add", "Fix the slow report", "--description", "the SQL query scans the whole table")["id"]
    for result in ("first try", "Bought a wildcard from the registrar"):
        cli.json("task", "done", ids[TASKS[-1]], "--result", result)

    def first(*arguments):
        return cli.json("task", *arguments)["hits"][0]

    assert first("search", "优化数据库查询性能", "--in", "title")["title"] == "PostgreSQL 索引优化"
    assert first("search", "wildcard") | {"score": 0} == first("search", "report", "--in", "result") | {"score": 0}
    assert (first("search", "wildcard")["status"], first("search", "table scan", "--in", "description")["id"]) == (
        "done",
        slow,
    )
    assert first("similar", slow)["id"] == ids["PostgreSQL 索引优化"]
    assert "result: Bought a wildcard" in cli.run("task", "list").stdout
    assert cli.json("task", "done", "nothing", status=3)


def test_the_profile_is_visible_and_correctable(cli):
    liked = cli.json("memory", "add", "我喜欢深色主题")["id"]
    cli.json("ask", "I'm a complete beginner at this")
    assert cli.json("memory", "profile")["expertise"]["value"] == "beginner"

    corrected = cli.json("memory", "profile", "--set", "expertise=expert")
    assert (corrected["expertise"]["value"], corrected["preferences"][0]["sources"]) == ("expert", [liked])
    assert "我喜欢深色主题" in cli.run("memory", "profile").stdout
    assert "Did you mean 'style'" in cli.run("memory", "profile", "--set", "stlye=x").stderr


@pytest.mark.parametrize(
    ("word", "selection", "left"),
    [("Quokkarizing", ["--matching", "QUOKKARIZING"], ["Tea is at four"]), ("Wombatizing", ["--all"], [])],
)
def test_forgetting_previews_then_leaves_the_text_in_no_file(cli, word, selection, left):
    canaries = word, word.lower(), word.lower()[:-5]
    cli.json("ask", "Tea is at four")
    cli.batch("ask", "--session", "s", lines=[f"My hobby is {word}", "What is my hobby?", f"Is {word} fun?"])
    cli.batch("memory", "add", lines=[f"My hobby is {word}", {"text": "weekly", "key": word}])
    cli.json("memory", "import", "-", stdin=as_lines([{"text": f"We went {word} on Monday", "session": "old"}]))
    cli.json("task", "add", "Practise", "--result", f"Did some {word}")
    cli.json("bus", "publish", "diary_written", f'{{"page": "{word} again"}}')
    assert word in str(cli.json("conversation", "list"))

    preview = cli.run("memory", "forget", *selection)
    assert (preview.returncode, word in preview.stdout, "--yes" in preview.stderr) == (4, True, True)
    assert files_holding(cli.home, word)
    assert cli.json("memory", "forget", *selection, "--yes")["forgotten"] >= 6

    assert files_holding(cli.home, *canaries) == []
    assert set(texts(cli, "--kind", "fact")) == set(left)
    assert cli.json("memory", "forget", "--matching", word, "--yes", status=3)["count"] == 0


def test_a_session_can_be_forgotten_and_a_forgotten_correction_gives_way_to_what_it_replaced(cli):
    cli.json("ask", "The gate code is 5512", "--session", "kept")
    turn = cli.json("ask", "The shed is painted ochre", "--session", "gone")["turn"]
    _, newer = cli.batch("memory", "add", "--key", "drink", lines=["I drink cocoa", "I drink mate"])

    cli.json("memory", "forget", newer["id"], "--session", "gone", "--yes")

    assert sorted(texts(cli)) == ["I drink cocoa", "The gate code is 5512"]
    assert cli.json("memory", "search", "cocoa")["hits"][0]["replaced_by"] is None
    assert cli.run("graph", "explain", turn).stdout.splitlines()[1].endswith(": (forgotten)")
    assert cli.json("history", "--session", "gone")["records"] == []
    assert "Say what to forget" in cli.run("memory", "forget").stderr


def test_on_a_terminal_it_asks_first(cli):
    record_id = cli.json("memory", "add", "The attic key is brass")["id"]
    for answer, left in (("", ["The attic key is brass"]), ("y", [])):
        child = pexpect.spawn(
            PROGRAM, ["memory", "forget", record_id, "--user", cli.user], env=cli.env, encoding="utf-8"
        )
        child.expect("attic key.*for good")
        child.sendline(answer)
        child.expect(pexpect.EOF)

        assert (child.wait(), texts(cli)) == (0, left)


def test_forgetting_finishes_after_a_crash(cli):
    record_id = cli.json("memory", "add", "My alias is Numbatique")["id"]
    cli.json("ask", "What is my alias?")
    core, broker = (psutil.Process(cli.actors()[name]["pid"]) for name in ("memory", "broker"))
    core.suspend()
    cli.json("bus", "publish", "forget", f'{{"ids": ["{record_id}"]}}')
    assert files_holding(cli.home, "Numbatique")
    core.kill()
    broker.kill()

    assert wait_for(lambda: not files_holding(cli.home, "Numbatique", "numbatiqu"))
    wait_for(lambda: all(actor["state"] == "running" for actor in cli.actors().values()))
