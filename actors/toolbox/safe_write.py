"""Writes a file whole or not at all."""

from pathlib import Path

from mnemobus.actors.lib.project_files import write_whole
from mnemobus.actors.skills import SkillError


def save(path: Path, content: bytes) -> None:
    try:
        write_whole(path, content)
    except OSError as error:
        raise SkillError(f"Cannot write {path}: {error.strerror}. Check the path and the disk.") from error
