"""Finds the file that a request means when it names none."""

import re
from collections.abc import Sequence
from datetime import date
from itertools import islice
from pathlib import Path

from mnemobus.actors.lib.language.glossary import concepts
from mnemobus.actors.lib.project_files import walk
from mnemobus.actors.lib.text.charset import decode_text

_DEPTH = 3
_MOST_FILES = 5000
_MOST_OPENED = 200
_OWN_REPORT = re.compile(r"report-\d{4}-\d\d-\d\d(?:-\d+)?")
_DAY_IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?:[-_.年]?(0[1-9]|1[0-2]|[1-9](?!\d))(?:[-_.月]?([0-3]\d|[1-9](?!\d)))?)?(?!\d)"
)
_RECORDS = re.compile(r'\s*(?:\[\s*\{|\{\s*(?:"[^"]*"\s*:\s*[^\[{]*?)*?"[^"]*"\s*:\s*\[\s*\{|\{.*\}\s*\n\s*\{)')


def files_meant(request: str, period: dict[str, str] | None, folder: Path, extensions: Sequence[str]) -> list[Path]:
    """Return the files that fit best. More than one means that the request does not say which."""
    endings = tuple(f".{extension.lstrip('.').lower()}" for extension in extensions)
    paths = islice(walk(folder, _DEPTH), _MOST_FILES)
    found = [path for path in paths if path.name.lower().endswith(endings) and _is_data(path, folder)]
    wanted = concepts(request)
    scores = {}
    for path in found[:_MOST_OPENED]:
        head = _head(path)
        if path.suffix.lower() != ".json" or _RECORDS.match(head):
            named = concepts(str(path.relative_to(folder).with_suffix("")))
            in_header = 0 if wanted & named else len(wanted & concepts(" ".join(head.split("\n")[:3])))
            scores[path] = (len(wanted & named), _date_fit(path.stem, period), in_header)
    best = max(scores.values(), default=None)
    return [path for path, score in scores.items() if score == best]


def _is_data(path: Path, folder: Path) -> bool:
    # Hidden files, a spreadsheet's lock file and our own earlier reports are nobody's data.
    is_hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
    return not is_hidden and not _OWN_REPORT.fullmatch(path.stem)


def _head(path: Path) -> str:
    try:
        with path.open("rb") as file:
            head = b"" if path.suffix.lower().startswith(".xls") else file.read(2048)
    except OSError:
        return ""
    return decode_text(head if b"\0" in head or len(head) < 2048 else head.rpartition(b"\n")[0] or head) or ""


def _date_fit(stem: str, period: dict[str, str] | None) -> int:
    """Return -1 if a date in the name lies outside the period. Any other file may hold the period."""
    match = _DAY_IN_NAME.search(stem)
    if match is None or period is None:
        return 0
    parts = tuple(int(digits) for digits in match.groups() if digits)
    first, last = (date.fromisoformat(period[end]).timetuple()[: len(parts)] for end in ("start", "end"))
    return 0 if first <= parts <= last else -1
