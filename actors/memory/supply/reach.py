"""Which records a project may be told of."""

import os
import re

from mnemobus.schemas.memory import Record

_OF_ONESELF = re.compile(r"\b(?:i|my|me|mine)\b|我(?!们)", re.IGNORECASE)


def reaches(record: Record, project: str | None) -> bool:
    """Talk and rules stay in their project. So do facts and to-dos, if they are from a repository and not personal."""
    if record.project in (None, project) or record.kind == "preference":
        return True
    if record.kind not in ("fact", "task"):
        return False
    is_personal = record.kind == "fact" and (record.origin == "capture" or _OF_ONESELF.search(record.text) is not None)
    return is_personal or not os.path.exists(f"{record.project}/.git")  # noqa: PTH110
