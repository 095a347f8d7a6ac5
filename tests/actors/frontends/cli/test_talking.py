import json
import socket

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


def test_a_fact_is_found_among_fifty_by_words_by_meaning_and_across_languages(cli):
    assert len(OTHER_FACTS) == 50
    cli.batch("memory", "add", lines=OTHER_FACTS[:25])
    wanted = cli.json("memory", "add", "用户喜欢深色主题")["id"]
    cli.batch("memory", "add", lines=OTHER_FACTS[25:])

    results = cli.batch("memory", "search", lines=["深色模式", "dark theme", "暗黑模式"])
    same_words, english, synonym = ([hit["id"] for hit in result["hits"]] for result in results)

    assert same_words[0] == english[0] == wanted and wanted in synonym[:5]
    assert {"id", "kind", "text", "score", "time", "session", "project"} <= results[0]["hits"][0].keys()
    for question in ("What is my passport number?", "我的血型是什么？"):
        unknown = cli.json("ask", question, status=3)
        assert (unknown["abstained"], unknown["citations"]) == (True, [])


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
        bool(evidence & {each["id"] for each in answer["citations"]})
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
    assert [hit["id"] for hit in search["output"]["kept"]] == [each["id"] for each in cited["citations"]]
    assert search["output"]["passed_over"] and reply["output"]["content"] == cited["text"]


def test_sessions_are_new_named_or_continued_and_history_shows_them(cli, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "src").mkdir()
    first = cli.json("ask", "The build takes nine minutes", cwd=tmp_path)["session"]
    elsewhere = cli.json("ask", "ok")["session"]
    continued = cli.json("ask", "--continue", "How long does the build take?", cwd=tmp_path / "src")
    records = cli.json("history", "--session", first, "-n", 3)["records"]

    assert continued["session"] == first != elsewhere
    assert str(tmp_path) in continued["citations"][0]["source"]
    assert [record["role"] for record in records] == ["agent", "user", "agent"]
    assert "nine minutes" in cli.run("history", cwd=tmp_path).stdout
    assert "kept " in cli.run("graph", "explain").stdout
    assert (
        cli.json("graph", "explain", continued["turn"], "--user", "another", status=3)["error"]["code"] == "not_found"
    )
    assert cli.json("history", "--session", first, "--user", "another")["records"] == []


def test_a_batch_answers_every_line_in_order_and_a_line_sets_its_own_options(cli):
    lines = as_lines(
        [{"text": "Tea is at four", "session": "a"}, "What is my shoe size?", {"text": "x", "sesion": 1}, ""]
    )
    done = cli.run("ask", "--batch", "-", stdin=lines + "{nope\n" + as_lines(["When is tea?"]))
    noted, unknown, typo, empty, broken, answered = map(json.loads, done.stdout.splitlines())

    assert (done.returncode, noted["session"], unknown["abstained"], "four" in answered["text"]) == (2, "a", True, True)
    for number, result in ((3, typo), (4, empty), (5, broken)):
        assert f"line {number}" in result["error"]["message"]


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
def test_bad_input_exits_with_two_and_its_cause(cli, arguments, stdin, cause):
    assert cause in cli.json(*arguments, stdin=stdin, status=2)["error"]["message"]


def test_stored_text_cannot_drive_the_terminal(cli):
    hostile = "The gate code is \x1b]0;owned\x07\x1b[2J\x9b31m\u202e[bold]7731"
    cli.json("ask", hostile)

    for command in (["ask", "What is the gate code?"], ["history"], ["graph", "explain"], ["memory", "search", "gate"]):
        for output in (cli.run(*command).stdout, cli.run(*command, "--json").stdout):
            assert "[bold]7731" in output and not set(output) & set("\x1b\x07\x9b\u202e")
    assert cli.json("memory", "search", "gate code is")["hits"][0]["text"] == hostile


def test_an_unreachable_model_exits_with_five_and_the_message_is_kept():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        with installation(
            model__provider="openai", model__name="m", model__base_url=url, actors__skip="embedder"
        ) as system:
            assert url in system.json("ask", "The launch is in June", status=5)["error"]["message"]
            assert system.json("memory", "search", "launch")["hits"][0]["text"] == "The launch is in June"
