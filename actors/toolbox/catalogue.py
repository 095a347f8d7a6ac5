"""Every built-in skill."""

from mnemobus.actors.toolbox import data, files, git, mail, memory

SKILLS = (
    *(data.data_analyzer, data.report_gen, mail.email),
    *(files.file_read, files.file_list, files.file_search, files.file_write),
    *(git.git_commit, memory.remember, memory.recall),
)
