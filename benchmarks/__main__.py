"""Runs every benchmark, or those named, and writes what each prints into docs/benchmarks.md."""

import re
import subprocess
import sys
import time
from datetime import UTC, datetime

from benchmarks.harness import hardware
from tests.support.installation import ROOT

PAGE = ROOT / "docs" / "benchmarks.md"
_BLOCK = re.compile(r"<!-- run: (?P<command>[^>]+) -->\n.*?<!-- end -->", re.DOTALL)


def commands_in(page: str) -> list[str]:
    """Each is a module of this package, with its arguments."""
    return [found["command"] for found in _BLOCK.finditer(page)]


def with_output(page: str, command: str, output: str) -> str:
    """Lines that are no part of a table become a list."""
    lines = [line for line in output.splitlines() if hardware() not in line]
    text = "\n".join(line if not line or line.startswith("|") else f"- {line}" for line in lines).strip()
    text = re.sub(r"(?m)^(-.*\n)(?=\|)|^(\|.*\n)(?=-)", r"\g<0>\n", text)
    block = (
        f"<!-- run: {command} -->\n{text}\n\n*`{command}`, {datetime.now(UTC):%Y-%m-%d}: {hardware()}*\n<!-- end -->"
    )
    return _BLOCK.sub(lambda found: block if found["command"] == command else found[0], page)


def main(names: list[str]) -> int:
    known, failed = commands_in(PAGE.read_text()), []
    named = {name: [command for command in known if name in (command, command.split()[0])] for name in names or known}
    if unknown := [name for name, commands in named.items() if not commands]:
        sys.exit(f"No benchmark is named {unknown[0]!r}. They are: {', '.join(known)}.")
    chosen = dict.fromkeys(command for commands in named.values() for command in commands)
    for command in chosen:
        print(f"== {command}", flush=True)
        (module, *arguments), began = command.split(), time.monotonic()
        done = subprocess.run(
            [sys.executable, "-m", f"benchmarks.{module}", *arguments], cwd=ROOT, stdout=subprocess.PIPE, text=True
        )
        print(f"{done.stdout}It took {time.monotonic() - began:.0f} s.\n", flush=True)
        if done.returncode:
            failed.append(command)
        else:
            PAGE.write_text(with_output(PAGE.read_text(), command, done.stdout))
    if failed:
        print(f"These failed, and keep their earlier figures: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
