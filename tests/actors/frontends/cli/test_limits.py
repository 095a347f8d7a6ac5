"""Past each limit in docs/limits.md the refusal is clear, with every process capped in memory and processor time."""

import json
import os
import resource
import subprocess
import zipfile

import pytest

from tests.support.installation import PROGRAM, installation

MEMORY_BYTES, PROCESSOR_SECONDS = 1 << 30, 60
MIB = 1 << 20


def _cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_SECONDS, PROCESSOR_SECONDS))


@pytest.fixture(scope="module")
def capped(shared_hub):
    """The first command starts the hub, which inherits the caps."""
    # Converting the model, once, takes more memory than anything after it.
    shared_hub.json("memory", "index")
    with installation() as made:

        def run(*arguments, cwd, stdin=None):
            with (cwd / (stdin or os.devnull)).open() as given:
                done = subprocess.run(
                    [PROGRAM, *arguments], stdin=given, capture_output=True, env=made.env, cwd=cwd, preexec_fn=_cap
                )
            return done.returncode, (done.stdout + done.stderr).decode()

        yield run


def sparse(size, start=b""):
    def write(path):
        with path.open("wb") as file:
            file.write(start)
            file.truncate(size)

    return write


def holding(make_text):
    return lambda path: path.write_text(make_text())


def unpacking_to_300_mib(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive, archive.open("a", "w") as entry:
        for _ in range(300):
            entry.write(bytes(MIB))


def nested(levels):
    return holding(lambda: '{"text": "hi", "more": ' + "[" * levels + "]" * levels + "}")


def a_run(size):
    return holding(lambda: json.dumps({"messages": [{"role": "user", "content": "a" * size}]}))


REFUSALS = {
    "a message": ("ask - < in.txt", sparse(3 << 30, b"hi"), "over the limit of 262,144"),
    "a record": ("memory import in.jsonl", holding(lambda: json.dumps({"text": "长" * 90_000})), "262,144"),
    "a label": ("memory import in.jsonl", holding(lambda: json.dumps({"text": "a", "id": "a" * 1025})), "up to 1024"),
    "an import": ("memory import in.jsonl", sparse(3 << 30), "over 1 GiB"),
    "a line": ("memory add --batch in.jsonl", sparse(3 << 30, b'{"text": "'), "line 1 is over 64 MiB"),
    "an import's nesting": ("memory import in.jsonl", nested(1_000_000), "nested too deeply"),
    "a run": ("graph import in.jsonl", a_run(9 * MIB), "bus.max_event_bytes"),
    "an event": ("bus publish noted --batch in.json", a_run(9 * MIB), "bus.max_event_bytes"),
    "an event's nesting": ("bus publish noted --batch in.json", nested(65), "more than 64 levels"),
    "a document": ("knowledge add in.txt", sparse(3 << 30, b"hi"), "knowledge.max_file_mb"),
    "an unpacked document": ("knowledge add in.docx", unpacking_to_300_mib, "unpacks to over 200 MiB"),
    "a table": ("skill do analyze in.csv", sparse(3 << 30, b"day,amount\n"), "over 1 GiB"),
    "a table's columns": ("skill do analyze in.csv", holding(lambda: ("a," * 50_000 + "\n") * 3), "2,000 columns"),
}


@pytest.mark.parametrize("limit", REFUSALS)
@pytest.mark.long
def test_past_a_limit_the_refusal_names_it(capped, tmp_path, limit):
    command, write, message = REFUSALS[limit]
    write(tmp_path / command.split()[-1])
    words, _, stdin = command.partition(" < ")
    arguments = words.split(maxsplit=2) if words.startswith("skill") else words.split()

    _, output = capped(*arguments, cwd=tmp_path, stdin=stdin)

    assert message in output and len(output) < 2000
    assert capped("memory", "list", cwd=tmp_path)[0] == 0


@pytest.mark.parametrize("unit", [" ", "1-", "长", "a@", '"', "token=", "eyJ-"])
def test_the_longest_message_is_taken_however_it_repeats(capped, tmp_path, unit):
    (tmp_path / "in.txt").write_text("x" + unit * (262_000 // len(unit.encode())) + "x")

    status, output = capped("agent", "context", "-", "--max-tokens", "1000000", cwd=tmp_path, stdin="in.txt")

    assert status == 0, output[:500]
