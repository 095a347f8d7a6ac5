"""Reads the files that a message attaches with @path."""

import os
import re
from datetime import UTC, datetime
from pathlib import Path

from mnemobus.actors.agent.inheritance import is_private
from mnemobus.actors.lib.text.charset import decode_text
from mnemobus.bus.ids import derived_id
from mnemobus.schemas.agents import ContextFile
from mnemobus.schemas.settings import PrivacySettings

_MENTION = re.compile(r'(?<![A-Za-z0-9_.@-])@(?:"([^"\n]+)"(:\d+(?:-\d+)?)?|([^\s,，。；;！!？?"]{1,300}))')
_LINES = re.compile(r":L?(\d{1,9})(?:-(\d{1,9}))?")
_MOST_MENTIONS = 100
_READ_BYTES = 8 << 20
_KEPT_CHARACTERS = 64_000
_LANGUAGES = {
    ".py": "python",
    ".js": "javascript",
    ".ts": "typescript",
    ".md": "markdown",
    ".rs": "rust",
    ".sh": "shell",
    ".txt": "text",
}


def read_attachments(
    text: str, folder: str | None, root: str | None, turn: str, privacy: PrivacySettings
) -> tuple[list[ContextFile], list[str]]:
    """Return the files, and why any could not be attached. An @name that is no file is left alone."""
    files, problems = {}, []
    for quoted, quoted_lines, bare in _MENTION.findall(text)[:_MOST_MENTIONS] if folder and root else ():
        # In Chinese, and before a full stop, no space shows where the name ends.
        prefixes = (bare[:end] for end in range(len(bare), 0, -1) if not re.match(r"[A-Za-z0-9_/-]|\.\w", bare[end:]))
        names = [quoted] if quoted else prefixes
        name = next((name for name in names if os.path.isfile(Path(folder or "") / os.path.expanduser(name))), None)  # noqa: PTH111, PTH113
        if name is None:
            if quoted or re.fullmatch(r"[\w./-]+\.[a-z]{1,5}", bare):
                problems.append(f"{quoted or bare} was not attached: there is no such file.")
            continue
        path = (Path(folder or "") / Path(name).expanduser()).resolve()
        try:
            if not path.is_relative_to(os.path.realpath(root or "")):
                raise ValueError("it is outside the project")
            if is_private(str(path), privacy) or is_private(name, privacy):
                raise ValueError("it may hold secrets")
            file = _read(path, _LINES.match(quoted_lines or bare[len(name) :]), turn)
            files[file.id] = file
        except (OSError, ValueError) as error:
            problems.append(f"{name} was not attached: {getattr(error, 'strerror', None) or error}.")
    return list(files.values()), problems


def _read(path: Path, wanted: re.Match[str] | None, turn: str) -> ContextFile:
    with path.open("rb") as file:
        text, status = decode_text(file.read(_READ_BYTES)), os.fstat(file.fileno())
    if text is None:
        raise ValueError("it is not text; `mnemobus knowledge add` reads PDF and DOCX")
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    first, last = (max(1, int(wanted[1])), int(wanted[2] or wanted[1])) if wanted else (1, len(lines))
    if first > min(last, len(lines)):
        raise ValueError(f"it has no such lines among its {len(lines):,}")
    whole = "\n".join(lines[first - 1 : last])
    content = whole[:_KEPT_CHARACTERS]
    return ContextFile(
        id=derived_id(turn, str(path), str(first), str(last)),
        path=str(path),
        content=content,
        original_size=status.st_size,
        truncated=len(content) < len(whole) or status.st_size > _READ_BYTES,
        language=_LANGUAGES.get(path.suffix.lower(), path.suffix[1:].lower()),
        lines=(first, first + content.count("\n")),
        modified=datetime.fromtimestamp(status.st_mtime, UTC),
        sources=(turn,),
    )
