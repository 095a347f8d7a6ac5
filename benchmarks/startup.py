"""A warm start, `ask` as a whole process, and memory in use: uv run -m benchmarks.startup"""

import itertools
import json
import operator
import statistics
import time
from pathlib import Path

import psutil

from benchmarks.harness import hardware
from tests.support import locomo
from tests.support.installation import as_lines, installation

STARTS, QUESTIONS, IDLE_SECONDS = 7, 40, 10


def processes_of(hub: int) -> list[psutil.Process]:
    return [psutil.Process(hub), *psutil.Process(hub).children(recursive=True)]


def resident_bytes(processes: list[psutil.Process]) -> int:
    return sum(process.memory_info().rss for process in processes)


def reader_costs() -> tuple[float, float]:
    """Return the seconds and the bytes that the reader adds. A hub with it and one without take turns."""
    with (Path(__file__).with_name("cases") / "answers-tuning.jsonl").open(encoding="utf-8") as lines:
        cases = [json.loads(line) for line in lines]
    questions = [case[kind] for case in cases for kind in ("answerable", "unanswerable")][::5]
    with installation() as judging, installation(embedding__reader="") as plain:
        hubs, seconds = {system: system.serve() for system in (judging, plain)}, {judging: [], plain: []}
        for system in hubs:
            system.batch("memory", "add", lines=[case["told"] for case in cases])
        for question, system in itertools.product(questions, hubs):
            began = time.perf_counter()
            system.run("ask", question)
            seconds[system].append(time.perf_counter() - began)
        resident = {system: resident_bytes(processes_of(hub.pid)) for system, hub in hubs.items()}
    for hub in hubs.values():
        hub.wait()
    return statistics.median(map(operator.sub, seconds[judging], seconds[plain])), resident[judging] - resident[plain]


def main() -> None:
    conversation = locomo.conversations()[0]
    with installation() as system:
        system.json("memory", "import", "-", stdin=as_lines(conversation.turns))
        starts, asks = [], []
        for _ in range(STARTS):
            system.json("stop")
            began = time.perf_counter()
            hub = system.serve()
            starts.append(time.perf_counter() - began)
        for question, _ in conversation.questions[:QUESTIONS]:
            began = time.perf_counter()
            done = system.run("ask", question)
            asks.append(time.perf_counter() - began)
            assert done.returncode in (0, 3), done.stderr
        processes = processes_of(hub.pid)
        resident = resident_bytes(processes)
        used = sum(sum(process.cpu_times()[:2]) for process in processes)
        time.sleep(IDLE_SECONDS)
        idle = (sum(sum(process.cpu_times()[:2]) for process in processes) - used) / IDLE_SECONDS
    hub.wait()
    print(hardware())
    print(f"Warm start to ready: {statistics.median(starts):.2f} s (median of {STARTS})")
    print(f"`ask`, whole process: {1000 * statistics.median(asks):.0f} ms (median of {QUESTIONS} different questions)")
    print(f"Resident memory of {len(processes)} processes: {resident / 1e6:.0f} MB")
    print(f"Idle: {idle:.1%} of a core")
    seconds, size = reader_costs()
    print(f"The reader adds {1000 * seconds:.0f} ms to `ask`, and {size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
