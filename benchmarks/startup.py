"""A warm start, `ask` as a whole process, and memory in use: uv run -m benchmarks.startup"""

import statistics
import time

import psutil

from benchmarks.harness import hardware
from tests.support import locomo
from tests.support.installation import as_lines, installation

STARTS, QUESTIONS, IDLE_SECONDS = 7, 40, 10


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
        processes = [psutil.Process(hub.pid), *psutil.Process(hub.pid).children(recursive=True)]
        resident = sum(process.memory_info().rss for process in processes)
        used = sum(sum(process.cpu_times()[:2]) for process in processes)
        time.sleep(IDLE_SECONDS)
        idle = (sum(sum(process.cpu_times()[:2]) for process in processes) - used) / IDLE_SECONDS
    hub.wait()
    print(hardware())
    print(f"Warm start to ready: {statistics.median(starts):.2f} s (median of {STARTS})")
    print(f"`ask`, whole process: {1000 * statistics.median(asks):.0f} ms (median of {QUESTIONS} different questions)")
    print(f"Resident memory of {len(processes)} processes: {resident / 1e6:.0f} MB")
    print(f"Idle: {idle:.1%} of a core")


if __name__ == "__main__":
    main()
