"""`email`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from mnemobus.actors.lib.text.word_lists import keywords, phrases
from mnemobus.actors.skills import EmailAddress, Hint, SkillContext, SkillError, skill
from mnemobus.schemas.settings import EmailSettings

if TYPE_CHECKING:
    from email.message import EmailMessage

_LARGEST_ATTACHMENTS = 25 << 20
_SUBJECT = Hint(
    after=("subject", "subject line", "titled", "主题", "标题"), before=("and body", "body", "saying", "正文", "内容")
)
_BODY = Hint(
    piped=True,
    after=phrases(
        """saying | say | that | body | telling them | the message
        说 | 告诉他 | 告诉她 | 告诉他们 | 正文 | 内容是 | 内容为 | 内容写"""
    ),
    before=("with subject", "subject", "主题"),
)


@skill(
    effects="external",
    needs_any=("body", "attachments"),
    keywords=keywords("mail email e-mail send forward attach inbox @ 邮 发 寄 送 通知 告诉"),
    examples=phrases(
        """email it to a@example.com | send the report to a@example.com | mail the results to a@example.com
        send file.txt to a@example.com | email a@example.com saying "x"
        send an email to a@example.com with subject "x"
        forward that to a@example.com
        send data.csv to a@example.com as an attachment | send an email
        email the report to my boss
        drop a@example.com a note that the build is green
        let a@example.com know that I will be late | shoot it over to a@example.com
        send the PDF to a@example.com | use it as the body of an email to a@example.com
        send it by email | share them with a@example.com
        发给a@example.com | 把报告发给a@example.com | 发邮件给a@example.com说“x”
        把file.txt作为附件发给a@example.com | 结果发到a@example.com
        给a@example.com发封邮件，主题是“x” | 邮件发送给a@example.com
        把data.csv发给a@example.com | 发邮件 | 把报表用邮件发给老板
        通知a@example.com会议改期了 | 把内容发给a@example.com
        转发给a@example.com | 写封邮件告诉a@example.com我下午不在
        send file.pdf to a@example.com
        email the existing report file.pdf to a@example.com
        attach file.pdf and mail it
        get it to a@example.com | tell a@example.com the outcome
        email her that the demo has moved | send it there | mail him the link
        send a@example.com a short welcome | pass it on to a@example.com
        put it in the inbox of a@example.com | notify a@example.com
        把file.pdf发给a@example.com | 把做好的file.pdf寄给a@example.com
        给他发过去 | 邮件通知a@example.com | 丢给a@example.com
        呈送a@example.com | 发邮件告诉他时间改了 | 抄送a@example.com | 发给他
        邮件a@example.com | 把file.pdf发给法务 | 发一份给她"""
    ),
)
def email(
    context: SkillContext,
    to: Annotated[list[EmailAddress], Meta(min_length=1)],
    cc: Annotated[tuple[EmailAddress, ...], Hint(after=("cc", "copy", "抄送", "抄送给"))] = (),
    subject: Annotated[str, _SUBJECT] = "",
    body: Annotated[str, _BODY] = "",
    attachments: tuple[Path, ...] = (),
) -> str:
    """Send an email over SMTP, with files attached."""
    import mimetypes
    from email.message import EmailMessage
    from email.utils import formatdate, make_msgid

    settings = context.settings.email
    sender = settings.sender or settings.user
    if not settings.host or not sender:
        raise SkillError(
            "No mail was sent: set host and sender under [email] in the settings, then run `mnemobus stop`."
        )
    message = EmailMessage()
    message["From"], message["To"] = sender, ", ".join(to)
    if cc:
        message["Cc"] = ", ".join(cc)
    to = [*to, *cc]
    subject = subject or ", ".join(path.name for path in attachments) or body.strip().split("\n")[0][:78]
    # On one line, a subject cannot start another header.
    message["Subject"] = " ".join(subject.split())
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=sender.rpartition("@")[2].strip("> "))
    message.set_content(body, cte="quoted-printable")
    room = _LARGEST_ATTACHMENTS
    for path in attachments:
        if not path.is_file():
            raise SkillError(f"No mail was sent: {path} is not a file. Check the path.")
        if (room := room - path.stat().st_size) < 0:
            raise SkillError(
                f"No mail was sent: the attachments are over {_LARGEST_ATTACHMENTS >> 20} MiB. Send a link."
            )
        major, minor = (mimetypes.guess_type(path)[0] or "application/octet-stream").split("/")
        message.add_attachment(path.read_bytes(), maintype=major, subtype=minor, filename=" ".join(path.name.split()))
    refused = _deliver(message, to, settings)
    sent = f'Sent "{message["Subject"]}" to {", ".join(address for address in to if address not in refused)}.'
    return sent + (f" The server refused {', '.join(refused)}." if refused else "")


def _deliver(message: "EmailMessage", to: list[str], settings: EmailSettings) -> list[str]:
    import smtplib
    import ssl

    password = os.environ.get(settings.password_env, "")
    if settings.user and not password:
        raise SkillError(
            f"No mail was sent: the hub's environment has no {settings.password_env or 'password'}. "
            "Export the variable that email.password_env names, then run `mnemobus stop`."
        )
    if settings.user and settings.security == "none" and settings.host not in ("localhost", "127.0.0.1", "::1"):
        raise SkillError('No mail was sent: the password would travel unencrypted. Set email.security = "starttls".')
    try:
        tls_context = ssl.create_default_context(cafile=settings.ca_file or None)
        address = (settings.host, settings.port)
        server = (
            smtplib.SMTP_SSL(*address, timeout=30, context=tls_context)
            if settings.security == "tls"
            else smtplib.SMTP(*address, timeout=30)
        )
        try:
            if settings.security == "starttls":
                server.starttls(context=tls_context)
            if settings.user:
                server.login(settings.user, password)
            return list(server.send_message(message, to_addrs=to))
        finally:
            # Not `quit`: a server that hangs up after accepting the mail has not failed.
            server.close()
    except OSError as error:
        raise SkillError(
            f"Sending through {settings.host}:{settings.port} failed: {error}. Check [email] in the settings."
        ) from error
