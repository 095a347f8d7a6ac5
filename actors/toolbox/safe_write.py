"""Writes a file whole or not at all."""

import os
import stat
from pathlib import Path

from mnemobus.actors.skills.api.decorator import SkillError
from mnemobus.bus.files import replacing


def save(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, 0o666) as file:
            if path.exists():
                os.fchmod(file.fileno(), stat.S_IMODE(path.stat().st_mode))
            file.write(content)
    except OSError as error:
        raise SkillError(f"Cannot write {path}: {error.strerror}. Check the path and the disk.") from error
