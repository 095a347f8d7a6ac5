import email
import email.policy
import socket
import ssl
import subprocess
from types import SimpleNamespace

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from mnemobus.schemas import Grant, RunSkill
from tests.support.once import once
from tests.support.system import do, running_system, say

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")


@pytest.fixture
def smtp(tmp_path, monkeypatch):
    """A real server that insists on STARTTLS and a password."""
    received = []

    async def keep(server, session, envelope):
        received.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
        return "250 OK"

    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Controller(
        SimpleNamespace(handle_DATA=keep),
        "127.0.0.1",
        port,
        tls_context=context,
        require_starttls=True,
        auth_required=True,
        authenticator=lambda *given: AuthResult(success=given[-1].password == b"open sesame"),
    )
    monkeypatch.setenv("MAIL_PASSWORD", "open sesame")
    server.start()
    settings = {"host": "127.0.0.1", "port": port, "user": "me@example.com", "password_env": "MAIL_PASSWORD"}
    yield SimpleNamespace(received=received, settings={**settings, "ca_file": str(tmp_path / "ca.pem")})
    server.stop()


@once
async def mailed(home, project, smtp):
    (project / "销售.csv").write_text("产品,金额\n笔,5\n")
    async with running_system(home, email=smtp.settings) as bus:
        reply = await do(bus, "把销售.csv做成Excel报表发给boss@example.com")
        arguments = {"to": ["a@example.com"], "subject": "Hi\r\nBcc: spy@example.com", "body": "x"}
        seal = (await bus.ask(RunSkill(skill="email", arguments=arguments, grant=Grant(root=None)))).seal
        await bus.ask(RunSkill(skill="email", arguments=arguments, grant=Grant(root=None, approval=seal)))
    first, second = smtp.received
    return SimpleNamespace(first=first, second=second, report=(project / reply.runs[1].files[0]).read_bytes())


def test_a_report_is_mailed_over_tls(mailed):
    recipients, message = mailed.first
    [attached] = message.iter_attachments()

    assert (recipients, attached.get_content()) == (["boss@example.com"], mailed.report)


def test_a_subject_adds_no_header(mailed):
    recipients, message = mailed.second

    assert (recipients, message["Bcc"], message["Subject"]) == (["a@example.com"], None, "Hi Bcc: spy@example.com")


@once
async def untrusted(home, project, smtp):
    (project / "sales.csv").write_text("item,amount\npen,5\n")
    async with running_system(home, email={**smtp.settings, "ca_file": ""}) as bus:
        reply = await do(bus, "make a Markdown report on sales.csv, email it to a@example.com, then list the files")
    return SimpleNamespace(reply=reply, received=smtp.received, report=next(project.glob("report-*.md")).read_text())


def test_a_failed_step_stops_the_chain(untrusted):
    assert [(run.skill, run.status) for run in untrusted.reply.runs] == [
        ("data-analyzer", "ok"),
        ("report-gen", "ok"),
        ("email", "failed"),
    ]
    assert "Not run: file-list" in untrusted.reply.content


def test_a_failed_step_keeps_what_came_before(untrusted):
    assert "Total amount: 5" in untrusted.report


def test_nothing_is_mailed_to_a_server_that_is_not_trusted(untrusted):
    assert "CERTIFICATE_VERIFY_FAILED" in untrusted.reply.error.message and untrusted.received == []


@once
async def committed(user, project):
    def git(*arguments):
        return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout

    git("init")
    git("config", "user.name", "Test")
    git("config", "user.email", "test@example.com")
    (project / "a.py").write_bytes("x = 1  # TODO 改名\n".encode("gbk"))
    (project / ".env").write_text("TODO=secret")
    reply = await do(user, 'search for "TODO", save the matches to todo.md and commit with message "--list todos"')
    return SimpleNamespace(
        reply=reply, saved=(project / "todo.md").read_text(), shown=git("show", "--format=%s", "--name-only")
    )


def test_a_searchs_matches_are_saved_without_those_in_secret_files(committed):
    assert committed.saved == "a.py:1: x = 1  # TODO 改名\n"


def test_a_commit_takes_everything_but_secret_files(committed):
    assert committed.shown.split("\n")[:-1] == ["--list todos", "", "a.py", "todo.md"]


def test_the_reply_names_the_file_that_was_not_committed(committed):
    assert ".env" in committed.reply.content


async def test_appended_text_follows_the_files_encoding(user, project):
    (project / "备忘.txt").write_bytes("第一行内容\r\n".encode("gbk"))
    await do(user, "把“周五开会”追加到备忘.txt")

    assert (project / "备忘.txt").read_bytes() == "第一行内容\r\n周五开会\r\n".encode("gbk")


async def test_memory_takes_part_in_chains(user, project):
    (project / "door.txt").write_text("The door code is 4471")
    await say(user, "read door.txt and remember it")
    await do(user, "recall the door code and write it to out.txt")

    assert "4471" in (project / "out.txt").read_text()
