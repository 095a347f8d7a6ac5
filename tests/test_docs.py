import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import msgspec
import pytest

from mnemobus.schemas import Settings
from tests.support.installation import PROGRAM, ROOT, installation
from tests.support.system import running_system, say

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_actor_in_the_manual_is_the_example():
    actor, _ = blocks(ROOT / "docs" / "actors.md", "python")

    assert actor == (ROOT / "examples" / "word_counter.py").read_text()


def test_the_actor_in_the_manual_passes_its_test(tmp_path):
    actor, test = blocks(ROOT / "docs" / "actors.md", "python")
    (tmp_path / "word_counter.py").write_text(actor)
    (tmp_path / "test_manual.py").write_text(test)
    # Only anyio's plugin, as a user would have: the others here take seconds to import.
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "anyio"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert "1 passed" in done.stdout and done.returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_settings_are_valid(page):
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


def test_the_commands_for_getting_started_run(tmp_path):
    script = "\n".join(blocks(ROOT / "docs" / "getting-started.md", "console")).replace("$ ", "")
    with installation() as made:
        env = {**made.env, "PATH": f"{Path(PROGRAM).parent}:{made.env['PATH']}"}
        done = subprocess.run(["bash", "-e"], input=script, env=env, cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0 and "5433" in done.stdout and "14 days" in done.stdout, done.stderr
    assert list(tmp_path.glob("*.pdf")) and "Forgot" in done.stdout


@pytest.mark.long
def test_the_python_for_integrations_runs(model, tmp_path):
    model.respond = lambda request: (
        "Oslo." if request.get("stream") else {"choices": [{"message": {"content": "Oslo."}}]}
    )
    settings = {f"model__{name}": value for name, value in model.settings.items()}
    with installation(**settings) as made, made.start("web", "--port", 0, "--json") as web:
        try:
            served = json.loads(web.stdout.readline())
            script = "\n".join(blocks(ROOT / "docs" / "integrations.md", "python")).replace(
                "http://127.0.0.1:7460", served["url"]
            )
            env = {**made.env, "MNEMOBUS_TOKEN": served["token"]}
            done = subprocess.run([sys.executable, "-c", script], env=env, cwd=tmp_path, capture_output=True, text=True)
        finally:
            web.terminate()

    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert done.stdout.count("I live in Oslo.") == 5 and "I live in Oslo." in str(model.requests[-1])


REWRITING = r"""
import json
from benchmarks.__main__ import PAGE, commands_in, with_output
from benchmarks.harness import hardware

page = PAGE.read_text()
written = with_output(page, "search", f"{hardware()}\n| a |\n| --- |\n| \\1 |\nDone")
print(json.dumps({"before": page, "after": written, "commands": commands_in(page)}))
"""


@pytest.fixture(scope="module")
def rewritten():
    """The page of benchmarks, before and after the runner puts in new results for `search`."""
    return json.loads(subprocess.check_output([sys.executable, "-c", REWRITING], cwd=ROOT))


def test_a_benchmark_rewrites_its_own_results(rewritten):
    assert "<!-- run: search -->\n| a |\n| --- |\n| \\1 |\n\n- Done\n" in rewritten["after"]


def test_a_benchmark_leaves_the_results_of_others_alone(rewritten):
    assert rewritten["after"].split("<!-- run: embedding")[1] == rewritten["before"].split("<!-- run: embedding")[1]


def test_every_benchmark_is_on_the_page(rewritten):
    programs = {path.stem for path in (ROOT / "benchmarks").glob("[a-z]*.py") if '"__main__"' in path.read_text()}

    assert {command.split()[0] for command in rewritten["commands"]} == programs


def test_no_test_reads_a_held_out_file():
    sources = [path for path in (ROOT / "tests").rglob("*.py") if path != Path(__file__).resolve()]

    assert [path.name for path in sources if "held-out" in path.read_text()] == []
