"""Drives the real `mnemobus` command. The benchmarks use it too."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import psutil
from platformdirs import user_cache_path

from mnemobus.actors import BUILT_IN

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("EVALUATION_DATA", ROOT.parent / "shared" / "data"))
PROGRAM = str(Path(sys.executable).with_name("mnemobus"))
BARE = json.dumps(list(BUILT_IN))
"""For actors.skip: a hub with only its broker and plugins."""


def wait_for(condition: Callable[[], T], seconds: float = 60) -> T:
    """Return the condition's first true value."""
    began = time.monotonic()
    while not (value := condition()):
        if (waited := time.monotonic() - began) > seconds:
            raise TimeoutError(f"the condition at {condition.__code__} was still false after {seconds} s")
        # Less often as the wait goes on: a condition that runs a command takes a core from what it waits for.
        time.sleep(min(0.02 + waited / 10, 0.2))
    return value


def is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def launch_program(
    command: Sequence[str], stdin: bytes, env: Mapping[str, str], cwd: Path
) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(command, input=stdin, capture_output=True, env=env, cwd=cwd, timeout=3600)


class Installation:
    """One home, with settings given as `section__key=value`."""

    launch = staticmethod(launch_program)
    """How `run`, `json` and `batch` start a command. Under pytest they fork it; `start` never does."""

    def __init__(self, home: Path, **settings: object) -> None:
        self.home = home
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("MNEMOBUS_")}
        # As on a user's machine, where imports are compiled once.
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        # Measuring costs every process of a hub a tenth of a second. Only the shared hub is worth it.
        self.env.pop("COVERAGE_PROCESS_START", None)
        self.env |= {f"MNEMOBUS_{name.upper()}": str(value) for name, value in settings.items()}
        self.env["MNEMOBUS_HOME"] = str(home)
        # No command may find this machine's coding agents. Only the downloaded models are shared.
        cache = self.env.setdefault("XDG_CACHE_HOME", str(user_cache_path()))
        self.env.setdefault("HF_HOME", f"{cache}/huggingface")
        self.env["HOME"] = str(home.parent)
        self.cwd = home.parent

    def measure_coverage(self) -> None:
        if configuration := os.environ.get("COVERAGE_PROCESS_START"):
            self.env["COVERAGE_PROCESS_START"] = configuration

    def run(
        self, *arguments: object, stdin: str | bytes = "", cwd: Path | None = None
    ) -> subprocess.CompletedProcess[str]:
        words = [os.fsdecode(word) if isinstance(word, bytes) else str(word) for word in arguments]
        given = stdin.encode() if isinstance(stdin, str) else stdin
        done = self.launch([PROGRAM, *words], given, self.env, cwd or self.cwd)
        return subprocess.CompletedProcess(done.args, done.returncode, done.stdout.decode(), done.stderr.decode())

    def json(self, *arguments: object, status: int = 0, **options: Any) -> Any:
        done = self.run(*arguments, "--json", **options)
        if done.returncode != status:
            raise AssertionError(f"{arguments} exited with {done.returncode}: {done.stdout}{done.stderr}")
        return json.loads(done.stdout)

    def batch(self, *arguments: object, lines: Iterable[object], **options: Any) -> list[Any]:
        done = self.run(*arguments, "--batch", "-", stdin=as_lines(lines), **options)
        if done.returncode:
            raise AssertionError(f"{arguments} exited with {done.returncode}: {done.stdout[-2000:]}{done.stderr}")
        return [json.loads(line) for line in done.stdout.split("\n") if line]

    def hook(self, client: str, name: str, cwd: Path, session: str, **fields: object) -> str:
        """Send a coding agent's event, and return the text that is supplied."""
        done = self.run(
            "hook",
            client,
            stdin=json.dumps({"hook_event_name": name, "cwd": str(cwd), "session_id": session, **fields}),
        )
        if done.returncode or done.stderr:
            raise AssertionError(f"the hook exited with {done.returncode}: {done.stderr}")
        answer = json.loads(done.stdout or "{}")
        return str(answer.get("hookSpecificOutput", {}).get("additionalContext", answer.get("additional_context", "")))

    def start(self, *arguments: object, program: str = PROGRAM, **options: Any) -> subprocess.Popen[str]:
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen([program, *map(str, arguments)], env=self.env, cwd=self.cwd, text=True, **pipes)

    def serve(self) -> subprocess.Popen[str]:
        """Start a hub in the foreground, and return once it is ready."""
        hub = self.start("serve", "--json", stderr=subprocess.DEVNULL)
        assert hub.stdout is not None
        with hub.stdout:
            answer = hub.stdout.readline()
        if '"pid"' not in answer:
            hub.wait()
            raise AssertionError(f"the hub did not start: {answer}")
        return hub

    def actors(self) -> dict[str, Any]:
        return {actor["name"]: actor for actor in self.json("status")["actors"]}


def as_lines(values: Iterable[object]) -> str:
    return "".join(json.dumps({"text": value} if isinstance(value, str) else value) + "\n" for value in values)


@contextmanager
def installation(**settings: object) -> Iterator[Installation]:
    """Yield a new home, and stop its hub afterwards."""
    with tempfile.TemporaryDirectory(prefix="mb-") as folder:
        made = Installation(Path(folder).resolve() / "home", **settings)
        try:
            yield made
        finally:
            made.run("stop")
