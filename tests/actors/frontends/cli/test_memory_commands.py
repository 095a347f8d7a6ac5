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


class TestRecords:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def old(class_cli):
        """The replaced one of 27 records."""
        lines = [{"text": f"note {number}", "time": f"2025-03-{number + 1:02}"} for number in range(25)]
        class_cli.json("memory", "import", "-", stdin=as_lines(lines))
        return class_cli.batch("memory", "add", "--key", "shell", lines=["bash", "fish"])[0]

    def test_list_gives_a_page_at_a_time(self, class_cli):
        first = class_cli.json("memory", "list")

        assert (len(first["records"]), len(texts(class_cli, "--all"))) == (20, 27)
        assert texts(class_cli, "--before", first["next"]) == [f"note {number}" for number in range(6, -1, -1)]

    def test_list_filters_by_date(self, class_cli):
        assert texts(class_cli, "--since", "2025-03-02", "--until", "March 3, 2025") == ["note 2", "note 1"]

    def test_list_marks_what_was_replaced(self, class_cli):
        assert "replaced by" in class_cli.run("memory", "list").stdout

    def test_show_gives_the_history(self, class_cli, old):
        history = class_cli.json("memory", "show", old["id"])["history"]

        assert [record["text"] for record in history] == ["bash", "fish"]
        assert "UNTIL" in class_cli.run("memory", "show", old["id"]).stdout

    def test_an_unknown_id_is_not_found(self, class_cli):
        assert class_cli.json("memory", "show", "nothing", status=3)

    def test_all_are_indexed(self, class_cli):
        assert class_cli.json("memory", "index")["pending"] == 0


class TestConversations:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def projects(class_cli, tmp_path_factory):
        folder = tmp_path_factory.mktemp("projects")
        for name in ("shop", "blog"):
            (folder / name).mkdir()
            class_cli.json("ask", f"The login form of the {name} needs a captcha", "--session", name, cwd=folder / name)
        class_cli.json("ask", "我们决定周五去爬山", "--session", "hike")
        return folder

    @pytest.mark.parametrize(("here", "there"), [("shop", "blog"), ("blog", "shop")])
    def test_the_current_project_ranks_above_others(self, class_cli, projects, here, there):
        hits = class_cli.json("conversation", "search", "login captcha", cwd=projects / here)["hits"]

        assert [(hit["session"], hit["project"]) for hit in hits[:2]] == [
            (name, str(projects / name)) for name in (here, there)
        ]

    def test_a_hit_says_what_it_was_about(self, class_cli, projects):
        hit = class_cli.json("conversation", "search", "login captcha", cwd=projects / "blog")["hits"][0]

        assert "captcha" in hit["summary"] and "login form" in hit["topics"]

    def test_one_is_found_in_another_language(self, class_cli):
        assert class_cli.run("conversation", "search", "hiking").stdout.startswith("hike ")

    def test_the_latest_is_listed_first(self, class_cli):
        listed = class_cli.json("conversation", "list")["conversations"]

        assert [conversation["session"] for conversation in listed] == ["hike", "blog", "shop"]

    def test_show_gives_the_messages(self, class_cli):
        assert "user: 我们决定周五去爬山" in class_cli.run("conversation", "show", "hike").stdout

    def test_an_unknown_session_is_not_found(self, class_cli):
        assert class_cli.json("conversation", "show", "none", status=3)


def first_task(cli, *arguments):
    return cli.json("task", *arguments)["hits"][0]


class TestTasks:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def ids(class_cli):
        ids = dict(zip(TASKS, (task["id"] for task in class_cli.batch("task", "add", lines=TASKS)), strict=True))
        slow = class_cli.json(
            "task", "add", "Fix the slow report", "--description", "the SQL query scans the whole table"
        )
        for result in ("first try", "Bought a wildcard from the registrar"):
            class_cli.json("task", "done", ids[TASKS[-1]], "--result", result)
        return {**ids, "slow": slow["id"]}

    def test_one_is_found_by_the_meaning_of_its_title(self, class_cli):
        assert first_task(class_cli, "search", "优化数据库查询性能", "--in", "title")["title"] == "PostgreSQL 索引优化"

    def test_one_is_found_by_its_result(self, class_cli):
        found = first_task(class_cli, "search", "wildcard")

        assert found | {"score": 0} == first_task(class_cli, "search", "report", "--in", "result") | {"score": 0}
        assert found["status"] == "done"

    def test_one_is_found_by_its_description(self, class_cli, ids):
        assert first_task(class_cli, "search", "table scan", "--in", "description")["id"] == ids["slow"]

    def test_one_is_found_by_its_likeness_to_another(self, class_cli, ids):
        assert first_task(class_cli, "similar", ids["slow"])["id"] == ids["PostgreSQL 索引优化"]

    def test_list_gives_the_latest_result(self, class_cli):
        assert "result: Bought a wildcard" in class_cli.run("task", "list").stdout

    def test_an_unknown_id_is_not_found(self, class_cli):
        assert class_cli.json("task", "done", "nothing", status=3)


class TestProfile:
    @pytest.fixture(autouse=True)
    def liked(self, cli):
        liked = cli.json("memory", "add", "我喜欢深色主题")["id"]
        cli.json("ask", "I'm a complete beginner at this")
        return liked

    def test_it_shows_what_the_user_said(self, cli):
        assert cli.json("memory", "profile")["expertise"]["value"] == "beginner"
        assert "我喜欢深色主题" in cli.run("memory", "profile").stdout

    def test_a_correction_changes_only_its_own_field(self, cli, liked):
        corrected = cli.json("memory", "profile", "--set", "expertise=expert")

        assert (corrected["expertise"]["value"], corrected["preferences"][0]["sources"]) == ("expert", [liked])

    def test_a_misspelt_field_gets_a_suggestion(self, cli):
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


class TestForgetting:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def turn(class_cli):
        """A turn whose session was forgotten, along with a correction."""
        class_cli.json("ask", "The gate code is 5512", "--session", "kept")
        turn = class_cli.json("ask", "The shed is painted ochre", "--session", "gone")["turn"]
        _, newer = class_cli.batch("memory", "add", "--key", "drink", lines=["I drink cocoa", "I drink mate"])
        class_cli.json("memory", "forget", newer["id"], "--session", "gone", "--yes")
        return turn

    def test_only_what_was_named_goes(self, class_cli):
        assert sorted(texts(class_cli)) == ["I drink cocoa", "The gate code is 5512"]

    def test_a_correction_gives_way_to_what_it_replaced(self, class_cli):
        assert class_cli.json("memory", "search", "cocoa")["hits"][0]["replaced_by"] is None

    def test_a_sessions_messages_go_from_every_view(self, class_cli, turn):
        assert class_cli.run("graph", "explain", turn).stdout.splitlines()[1].endswith(": (forgotten)")
        assert class_cli.json("history", "--session", "gone")["records"] == []

    def test_something_must_be_named(self, class_cli):
        assert "Say what to forget" in class_cli.run("memory", "forget").stderr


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
