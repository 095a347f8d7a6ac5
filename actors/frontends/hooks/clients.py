"""What each coding agent calls things. The command line's parser reads it, so it imports nothing slow."""

from typing import Literal, NamedTuple

Moment = Literal["start", "prompt", "reply", "compaction"]


class Client(NamedTuple):
    name: str
    title: str
    hooks_file: str
    """Under $HOME, as the next two are."""
    mcp_file: str
    transcripts: str | None
    events: dict[str, Moment]
    """Those that `connect` registers."""
    reply_field: str = "last_assistant_message"
    session_field: str = "session_id"
    timeout: int = 15
    """The client's own limit on a hook, in its unit."""
    is_flat: bool = False
    """Its hooks are listed without groups, and answer without an envelope."""
    compaction_mark: bytes = b""
    """What a compaction leaves in the transcript, where no event tells of it."""
    next_step: str = "It takes effect in the next session."


_LIKE_CLAUDE: dict[str, Moment] = {"SessionStart": "start", "UserPromptSubmit": "prompt", "Stop": "reply"}
COMPACTIONS = ("PreCompact", "PostCompact", "PreCompress")
"""Understood if someone registers them."""

_CLIENTS = (
    Client("claude", "Claude Code", ".claude/settings.json", ".claude.json", ".claude/projects", _LIKE_CLAUDE),
    Client(
        "codex",
        "Codex",
        ".codex/hooks.json",
        ".codex/config.toml",
        ".codex/sessions",
        _LIKE_CLAUDE,
        next_step="Codex runs no hook until you trust it: start Codex, and review the three hooks with /hooks.",
    ),
    Client(
        "gemini",
        "Gemini CLI",
        ".gemini/settings.json",
        ".gemini/settings.json",
        ".gemini/tmp",
        # Its PreCompress comes before every call of the model, whether or not anything is compressed.
        {"SessionStart": "start", "BeforeAgent": "prompt", "AfterAgent": "reply"},
        reply_field="prompt_response",
        timeout=15_000,
        compaction_mark=b"</state_snapshot>",
    ),
    Client(
        "cursor",
        "Cursor",
        ".cursor/hooks.json",
        ".cursor/mcp.json",
        None,
        {
            "sessionStart": "start",
            "beforeSubmitPrompt": "prompt",
            "afterAgentResponse": "reply",
            "preCompact": "compaction",
        },
        reply_field="text",
        session_field="conversation_id",
        is_flat=True,
    ),
)
CLIENTS = {client.name: client for client in _CLIENTS}
