"""What is kept of a prompt or a reply, and under which id. Hooks and transcripts share it, and so never overlap."""

import re
from pathlib import Path

from mnemobus.actors.lib.language.secrets import mask_secrets
from mnemobus.actors.lib.text.loose_json import without_surrogates
from mnemobus.bus.ids import derived_id
from mnemobus.schemas.conversation import Role
from mnemobus.schemas.settings import Settings

_KEPT_AT_EACH_END = 30_000
_PRIVATE_TAG = re.compile(r"(</?private\s*>)", re.IGNORECASE)
_SUPPLIED = re.compile(r"(?:<|&lt;)(data-[0-9a-f]{6,}) from mnemobus.*?(?:/\1(?:>|&gt;)|\Z)", re.DOTALL)
_CLIENT_TAGS = """system-reminder hook_context session_context state_snapshot environment_context user_instructions
    turn_aborted user_shell_command subagent_notification task-notification user-prompt-submit-hook ide_[a-z_]+
    command-(?:name|message|args|contents) local-command-[a-z]+ bash-(?:input|stdout|stderr)"""
_CLIENTS_OWN = re.compile(
    rf"<({'|'.join(_CLIENT_TAGS.split())})>.*?</\1>"
    r"|--- Content from referenced files ---.*"
    r"|\A# AGENTS\.md instructions\b.*"
    r"|\A\[Request interrupted by user[^\]]*\]"
    r"|\A# Context from my IDE setup:.*?## My request for Codex:"
    r"|\A\s*/[a-z][\w:-]*\s*\Z",
    re.DOTALL,
)
"""What the clients put in the user's mouth, and a bare slash command."""


def kept_text(text: str, settings: Settings) -> str:
    """Return what may be stored, which may be nothing."""
    text = _without_private(_CLIENTS_OWN.sub("", _SUPPLIED.sub("", without_surrogates(text))))
    text = mask_secrets(text.replace("\0", ""), settings.privacy.patterns).strip()
    if len(text) > 2 * _KEPT_AT_EACH_END:
        return f"{text[:_KEPT_AT_EACH_END]}\n[…]\n{text[-_KEPT_AT_EACH_END:]}"
    return text


def _without_private(text: str) -> str:
    """A tag that is never closed hides all that follows."""
    kept, depth = [], 0
    for number, part in enumerate(_PRIVATE_TAG.split(text)):
        if number % 2:
            depth = max(depth - 1, 0) if part[1] == "/" else depth + 1
        elif not depth:
            kept.append(part)
    return "".join(kept)


def next_message_id(counts: dict[str, int], user: str, session: str, role: Role, text: str) -> str:
    """Return the id of a message from its words, and count it, so that a second "go on" gets another."""
    content = derived_id(user, session, role, "".join(text.split()))
    counts[content] = counts.get(content, 0) + 1
    return derived_id(content, str(counts[content]))


def is_excluded(folder: Path, settings: Settings) -> bool:
    return any(folder.is_relative_to(excluded) for excluded in settings.capture.exclude)
