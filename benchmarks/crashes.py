"""Kills each process at each point of a three-tool turn: uv run -m benchmarks.crashes"""

from benchmarks.harness import hardware
from tests.support.crashes import POINTS, PROCESSES, faults

if __name__ == "__main__":
    every = [(process, point) for process in PROCESSES for point in POINTS]
    print(hardware(), *(wrong := faults(every)), f"{len(wrong)} faults in {len(every)} kills", sep="\n")
