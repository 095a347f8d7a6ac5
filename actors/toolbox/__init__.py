"""The skills that come with mnemobus. Their modules import heavy libraries only when they run."""

from collections.abc import Callable
from typing import Any

__all__: list[str] = []


def built_in_functions() -> list[Callable[..., Any]]:
    from mnemobus.actors.toolbox import data, files, git, mail, memory

    return [
        data.data_analyzer,
        data.report_gen,
        mail.email,
        files.file_read,
        files.file_list,
        files.file_search,
        files.file_write,
        git.git_commit,
        memory.remember,
        memory.recall,
    ]


def keywords(text: str) -> tuple[str, ...]:
    return tuple(text.split())
