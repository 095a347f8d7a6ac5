"""Writes a file whole or not at all."""

import os
import shutil
from pathlib import Path

from mnemobus.actors.skills.declaring import SkillError


def save(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content)
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    except OSError as error:
        if partial.exists():
            partial.unlink()
        raise SkillError(f"Cannot write {path}: {error.strerror}. Check the path and the disk.") from error
