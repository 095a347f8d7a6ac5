import json
import socket
from types import SimpleNamespace

import pytest

from tests.support import locomo
from tests.support.installation import as_lines, installation
from tests.support.needs import require

HOBBIES = "跑步 游泳 下棋 钓鱼 摄影 书法 爬山 做饭 滑雪 骑车".split()  # noqa: SIM905
OTHER_FACTS = [
    *(f"用户周末喜欢{hobby}" for hobby in HOBBIES),
    *(
        f"用户在项目里使用 {tool}"
        for tool in ["Python", "Docker", "PostgreSQL", "React", "Vim", "Redis", "Nginx", "Git"]
    ),
    *[
        "用户对花生过敏",
        "用户住在杭州",
        "用户养了一只橘猫",
        "用户每天七点起床",
        "用户的母语是中文",
        "用户不喝咖啡",
        "用户喜欢科幻小说",
    ],
    *[
        "服务器每晚备份",
        "团队每周一开会",
        "代码缩进用四个空格",
        "会议主题是年度预算",
        "用户的车是白色的",
        "测试环境在新加坡",
    ],
    *["用户想学日语", "飞行模式下不接电话", "用户的女儿上三年级", "发票抬头写公司全称", "用户习惯用键盘快捷键"],
    *[
        "The user likes dark chocolate",
        "The party's theme is pirates",
        "The user plays the cello",
        "Deploys are on Fridays",
    ],
    *[
        "The user commutes by train",
        "The office is on the ninth floor",
        "The user is left-handed",
        "Logs are kept 30 days",
    ],
    *["The user's manager is Priya", "The user prefers short answers", "The API is written in Go", "Lunch is at noon"],
    *["The user has a standing desk", "The user supports Arsenal"],
]


class TestAmongFiftyFacts:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def wanted(class_cli):
        assert len(OTHER_FACTS) == 50
        class_cli.batch("memory", "add", lines=OTHER_FACTS[:25])
        wanted = class_cli.json("memory", "add", "用户喜欢深色主题")["id"]
        class_cli.batch("memory", "add", lines=OTHER_FACTS[25:])
        return wanted

    @pytest.mark.parametrize(
        ("query", "within"), [("深色模式", 1), ("dark theme", 1), ("暗黑模式", 5)], ids=["words", "english", "synonym"]
    )
    def test_one_is_found(self, class_cli, wanted, query, within):
        [result] = class_cli.batch("memory", "search", lines=[query])

        assert wanted in [hit["id"] for hit in result["hits"][:within]]
        assert {"id", "kind", "text", "score", "time", "session", "project"} <= result["hits"][0].keys()

    @pytest.mark.parametrize(
        "question", ["What is my passport number?", "我的血型是什么？"], ids=["english", "chinese"]
    )
    def test_what_none_says_is_not_answered(self, class_cli, question):
        unknown = class_cli.json("ask", question, status=3)

        assert (unknown["abstained"], unknown["citations"]) == (True, [])


@pytest.mark.long
def test_an_imported_conversation_is_answered_after_a_restart_from_another_folder(tmp_path):
    require(locomo.FILE.exists(), f"needs LoCoMo in {locomo.FILE}")
    stranger, own, *_ = locomo.conversations()
    # The benchmark asks them all.
    questions, about_others = own.questions[::2], stranger.questions[::5]
    with installation() as system:
        assert system.json("memory", "import", "-", stdin=as_lines(own.turns))["added"] == len(own.turns)
        system.json("stop")
        answers = system.batch("ask", lines=[question for question, _ in questions], cwd=tmp_path)
        foreign = system.batch("ask", lines=[question for question, _ in about_others], cwd=tmp_path)
        cited = next(answer for answer in answers if answer["citations"])
        message, think, _, search, reply = system.json("graph", "explain", cited["turn"])["nodes"]

    supported = [
        bool(evidence & {citation["id"] for citation in answer["citations"]})
        for answer, (_, evidence) in zip(answers, questions, strict=True)
    ]
    assert max(len(answer["citations"]) for answer in answers) <= 3
    assert sum(supported) >= 0.5 * len(answers)
    assert sum(answer["abstained"] for answer in foreign) >= 0.8 * len(foreign)
    assert [node["parent"] for node in (message, think, search, reply)] == [
        None,
        message["id"],
        think["id"],
        message["id"],
    ]
    assert [hit["id"] for hit in search["output"]["kept"]] == [citation["id"] for citation in cited["citations"]]
    assert search["output"]["passed_over"] and reply["output"]["content"] == cited["text"]


class TestSessions:
    @pytest.fixture(scope="class")
    @staticmethod
    def talk(class_cli, tmp_path_factory):
        """A turn in a repository, one elsewhere, and one continued from a folder of the repository."""
        root = tmp_path_factory.mktemp("repository")
        (root / ".git").mkdir()
        (root / "src").mkdir()
        return SimpleNamespace(
            root=root,
            first=class_cli.json("ask", "The build takes nine minutes", cwd=root)["session"],
            elsewhere=class_cli.json("ask", "ok")["session"],
            continued=class_cli.json("ask", "--continue", "How long does the build take?", cwd=root / "src"),
        )

    def test_continue_takes_the_projects_last_session(self, talk):
        assert talk.continued["session"] == talk.first != talk.elsewhere

    def test_a_citation_names_its_project(self, talk):
        assert str(talk.root) in talk.continued["citations"][0]["source"]

    def test_history_shows_a_session(self, class_cli, talk):
        records = class_cli.json("history", "--session", talk.first, "-n", 3)["records"]

        assert [record["role"] for record in records] == ["agent", "user", "agent"]
        assert "nine minutes" in class_cli.run("history", cwd=talk.root).stdout

    def test_the_last_turn_is_explained(self, class_cli, talk):
        assert "kept " in class_cli.run("graph", "explain").stdout

    def test_another_user_sees_nothing_of_them(self, class_cli, talk):
        explained = class_cli.json("graph", "explain", talk.continued["turn"], "--user", "another", status=3)

        assert explained["error"]["code"] == "not_found"
        assert class_cli.json("history", "--session", talk.first, "--user", "another")["records"] == []


class TestBatch:
    @pytest.fixture(scope="class")
    @staticmethod
    def done(class_cli):
        lines = as_lines(
            [{"text": "Tea is at four", "session": "a"}, "What is my shoe size?", {"text": "x", "sesion": 1}, ""]
        )
        return class_cli.run("ask", "--batch", "-", stdin=lines + "{nope\n" + as_lines(["When is tea?"]))

    def test_every_line_is_answered_in_order(self, done):
        _, unknown, _, _, _, answered = map(json.loads, done.stdout.splitlines())

        assert unknown["abstained"] is True and "four" in answered["text"]

    def test_a_line_sets_its_own_options(self, done):
        assert json.loads(done.stdout.splitlines()[0])["session"] == "a"

    @pytest.mark.parametrize("number", [3, 4, 5], ids=["typo", "empty", "broken"])
    def test_a_bad_line_is_named_by_its_number(self, done, number):
        assert done.returncode == 2
        assert f"line {number}" in json.loads(done.stdout.splitlines()[number - 1])["error"]["message"]


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (["ask", " "], "", "is empty"),
        (["ask", b"caf\xe9"], "", "not valid UTF-8"),
        (["ask", "-"], b"caf\xe9", "not valid UTF-8"),
        (["memory", "add"], "x" * 300_000, "over the limit of 262,144"),
        (["memory", "serach", "x"], "", "did you mean 'search'"),
        (["memory", "search", "x", "-k", "0"], "", "from 1 to 1,000"),
        (["memory", "import", "absent.jsonl"], "", "Cannot read absent.jsonl"),
        (["ask", "x", "--config", "absent.toml"], "", "absent.toml"),
    ],
    ids=range(8),
)
def test_bad_input_is_refused_with_its_cause(cli, arguments, stdin, cause):
    assert cause in cli.json(*arguments, stdin=stdin, status=2)["error"]["message"]


def test_stored_text_cannot_drive_the_terminal(cli):
    hostile = "The gate code is \x1b]0;owned\x07\x1b[2J\x9b31m\u202e[bold]7731"
    cli.json("ask", hostile)

    for command in (["ask", "What is the gate code?"], ["history"], ["graph", "explain"], ["memory", "search", "gate"]):
        for output in (cli.run(*command).stdout, cli.run(*command, "--json").stdout):
            assert "[bold]7731" in output and not set(output) & set("\x1b\x07\x9b\u202e")
    assert cli.json("memory", "search", "gate code is")["hits"][0]["text"] == hostile


class TestUnreachableModel:
    @pytest.fixture(scope="class")
    @staticmethod
    def tried():
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
            with installation(
                model__provider="openai", model__name="m", model__base_url=url, actors__skip="embedder"
            ) as system:
                asked = system.run("ask", "The launch is in June", "--json")
                return SimpleNamespace(url=url, asked=asked, hits=system.json("memory", "search", "launch")["hits"])

    def test_the_command_fails_with_the_models_address(self, tried):
        assert tried.asked.returncode == 5 and tried.url in json.loads(tried.asked.stdout)["error"]["message"]

    def test_the_message_is_kept(self, tried):
        assert tried.hits[0]["text"] == "The launch is in June"


class TestAsOf:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def moved(class_cli):
        told = [
            {"text": "I live in Porto.", "time": "2023-05-01"},
            {"text": "I moved to Berlin.", "time": "2025-05-01"},
        ]
        class_cli.json("memory", "import", "-", stdin=as_lines(told))

    def test_ask_looks_back(self, class_cli):
        assert class_cli.json("ask", "Where do I live?", "--as-of", "2024-01-01")["answer"] == "I live in Porto."

    def test_a_search_looks_back(self, class_cli):
        hits = class_cli.json("memory", "search", "home", "--as-of", "2024-01-01")["hits"]

        assert [hit["text"] for hit in hits] == ["I live in Porto."]

    def test_a_date_that_cannot_be_read_names_the_flag(self, class_cli):
        refusal = class_cli.json("ask", "Where do I live?", "--as-of", "whenever", status=2)

        assert "--as-of" in refusal["error"]["message"]
