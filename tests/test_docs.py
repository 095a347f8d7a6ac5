import re
import subprocess
import sys
import tomllib

import msgspec
import pytest

from benchmarks.harness import ROOT
from mnemobus.schemas import Settings
from tests.support.system import running_system, say

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_actor_and_its_test_in_the_manual_run(tmp_path):
    actor, test = blocks(ROOT / "docs" / "actors.md", "python")
    (tmp_path / "word_counter.py").write_text(actor)
    (tmp_path / "test_manual.py").write_text(test)
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True)

    assert actor == (ROOT / "examples" / "word_counter.py").read_text()
    assert "1 passed" in done.stdout and done.returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_settings_are_valid(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    for block in blocks(page, "toml"):
        assert msgspec.convert(tomllib.loads(block), Settings) != Settings()


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = [path.parent for top in ("actors", "bus", "schemas") for path in (ROOT / top).rglob("__init__.py")]

    assert sorted(listed) == sorted(".".join(["mnemobus", *folder.relative_to(ROOT).parts]) for folder in folders)


async def test_the_skill_in_the_manual_runs(home, project):
    [source] = blocks(ROOT / "docs" / "skills.md", "python")
    (project / "counting.py").write_text(source)
    (project / "poem.txt").write_text("one two three")
    async with running_system(home, skills={"paths": [str(project / "counting.py")]}) as bus:
        assert (await say(bus, "how many words are in poem.txt?")).content == "3"
