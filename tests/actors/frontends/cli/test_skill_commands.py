from datetime import datetime, timedelta
from pathlib import Path

import pexpect
import pypdfium2
import pytest

from tests.support.disk import files_holding
from tests.support.installation import PROGRAM, as_lines


@pytest.fixture
def shop(cli, tmp_path):
    today = datetime.now().astimezone().date()
    rows = [(today, "华东", "¥1200"), (today, "华北", "¥300"), (today - timedelta(1), "华东", "¥1000")]
    cli.cwd = tmp_path.resolve()
    (tmp_path / "销售数据.csv").write_bytes(
        ("日期,地区,销售额\n" + "".join("{},{},{}\n".format(*row) for row in rows)).replace("¥", "￥").encode("gbk")
    )
    (tmp_path / "people.csv").write_text("name,age\nAda,36\n")
    return cli


def test_one_sentence_finds_the_data_and_makes_a_pdf_and_the_next_changes_its_format(shop):
    done = shop.json("skill", "do", "帮我分析今天的销售数据并生成PDF报表")
    printed = pypdfium2.PdfDocument(done["files"][0])[0].get_textpage().get_text_range()
    again = shop.json("ask", "--continue", "now as Excel")
    english = shop.run("ask", "Analyze today's sales data and generate a PDF report").stdout

    assert [(step["skill"], step["ok"]) for step in done["steps"]] == [("data-analyzer", True), ("report-gen", True)]
    assert all(text in printed for text in ("销售报表", "¥1,500", "+50.0%", "华东"))
    assert Path(again["files"][0]).suffix == ".xlsx"
    assert "¥1,500" in english and english.strip().endswith("-2.pdf")
    assert "run report-gen" in shop.run("graph", "explain").stdout


def test_a_dry_run_and_a_miss_run_nothing(shop):
    planned = shop.json("skill", "do", "--dry-run", "make a PDF report of people.csv")
    missed = shop.run("skill", "do", "water the plants")
    chains = shop.batch("skill", "chain", lines=["list the files", "别发邮件"])

    assert [step["skill"] for step in planned["steps"]] == ["data-analyzer", "report-gen"] and not list(
        shop.cwd.glob("*.pdf")
    )
    assert (missed.returncode, "Nearest skills" in missed.stdout) == (3, True)
    assert [(len(each["steps"]), len(each["candidates"])) for each in chains] == [(1, 5), (0, 5)]


def test_with_no_terminal_a_step_waits_until_it_is_approved_or_denied(shop):
    target = shop.cwd / "people.csv"
    [first] = shop.json("skill", "do", 'write "one" to people.csv', status=4)["approvals"]
    [second] = shop.json("ask", 'write "two" to people.csv', status=4)["error"]["approvals"]
    assert [each["id"] for each in shop.json("approvals")["approvals"]] == [first["id"], second["id"]]
    assert target.read_text().startswith("name")

    shop.json("deny", second["id"])
    assert shop.json("approve", first["id"])["files"] == [str(target)] and target.read_text() == "one\n"
    assert "denied already" in shop.json("approve", second["id"], status=2)["error"]["message"]
    shop.json("skill", "do", "--yes", 'write "three" to people.csv')
    assert target.read_text() == "three\n"


@pytest.mark.parametrize("command", [["chat"], ["skill", "do", 'write "typed" to people.csv']], ids=["chat", "do"])
def test_a_terminal_is_asked_with_the_exact_arguments(shop, command):
    with pexpect.spawn(
        PROGRAM, ["--user", shop.user, *command], env=shop.env, cwd=shop.cwd, encoding="utf-8", timeout=60
    ) as terminal:
        if command == ["chat"]:
            terminal.expect("> ")
            terminal.sendline('write "typed" to people.csv')
        terminal.expect_exact("content: typed")
        terminal.expect_exact("[y/N]")
        terminal.sendline("y")
        terminal.expect_exact("Wrote")

    assert (shop.cwd / "people.csv").read_text() == "typed\n"


def test_lessons_are_taken_whole_or_not_at_all_and_feedback_overrules_them(shop):
    lesson = {"text": "take stock", "steps": ["file-list"]}
    refused = shop.json("skill", "teach", "-", stdin=as_lines([lesson, {"text": "x", "steps": ["file-lst"]}]), status=2)
    added = shop.json("skill", "teach", "-", stdin=as_lines([lesson]))["added"]
    turn = shop.json("skill", "do", "take stock")["turn"]
    shop.json("skill", "feedback", turn, "bad", "--should-be", "data-analyzer")

    assert "line 2" in refused["error"]["message"] and "Did you mean 'file-list'" in refused["error"]["message"]
    assert (added, shop.json("skill", "chain", "take stock")["steps"][0]["skill"]) == (1, "data-analyzer")
    assert "take stock" in shop.run("skill", "history").stdout


def test_skills_are_listed_and_shown(cli):
    assert {"name": "email", "effects": "external"}.items() <= cli.json("skill", "list")["skills"][2].items()
    assert "data-analyzer → report-gen" in cli.run("skill", "show", "report-gen").stdout
    assert "Did you mean 'email'" in cli.json("skill", "show", "emial", status=3)["error"]["message"]


def test_forgetting_reaches_what_a_skill_read_and_what_was_remembered_of_it(shop):
    (shop.cwd / "note.txt").write_text("the word is lemurplum")
    shop.json("skill", "do", "--session", "s", "read note.txt")
    shop.json("ask", "--session", "s", "remember that")
    shop.json("memory", "forget", "--matching", "lemurplum", "--yes")

    assert files_holding(shop.home, "lemurplum") == []
