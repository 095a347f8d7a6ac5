import pytest

from mnemobus.actors.frontends.hooks.speech import kept_text
from mnemobus.schemas import Settings


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("a <PRIVATE>b\nc</private> d <private>e</private>", "a  d"),
        ("a <private>b <private>c</private> d</private> e", "a  e"),
        ("保留<private>没有结束", "保留"),
        ("<system-reminder>Be brief.</system-reminder>\nfix it", "fix it"),
        ("<ide_opened_file>The user opened a.py</ide_opened_file>fix it", "fix it"),
        ("<command-name>/model</command-name>\n<command-args></command-args>", ""),
        ("/compact", ""),
        ("/etc/hosts is wrong", "/etc/hosts is wrong"),
        ("[Request interrupted by user for tool use]", ""),
        ("# AGENTS.md instructions for /srv/shop\n\n<INSTRUCTIONS>Use tabs</INSTRUCTIONS>", ""),
        ("Read @a.txt\n--- Content from referenced files ---\nthe file\n--- End of content ---", "Read @a.txt"),
        ("why does <div>x</div> overflow?", "why does <div>x</div> overflow?"),
    ],
)
def test_only_what_a_person_said_is_kept(said, kept):
    assert kept_text(said, Settings()) == kept


def test_a_huge_paste_keeps_both_its_ends():
    kept = kept_text("Why does this fail?\n" + "a line of log\n" * 50_000 + "It started on Monday.", Settings())

    assert (kept.startswith("Why does"), kept.endswith("on Monday."), len(kept) < 61_000) == (True, True, True)
