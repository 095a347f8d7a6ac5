"""The bus beside raw pyzmq, autogen-core and NATS JetStream: uv run --group peers -m benchmarks.bus"""

import asyncio
import statistics
from collections import defaultdict
from importlib import import_module

from benchmarks.harness import hardware

ROUNDS = 5
CONTESTANTS = {"ours": "mnemobus", "raw": "raw pyzmq", "autogen": "autogen-core", "jetstream": "JetStream"}
WORK = {
    "transient/s": "Transient events a second",
    "transient ms": "Transient round trip, ms",
    "durable/s": "Durable events a second, 100 in flight",
    "durable ms": "Durable round trip, ms",
}


def main() -> None:
    results: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    # Taking turns spreads the machine's slow spells over all of them.
    for _ in range(ROUNDS):
        for module in CONTESTANTS:
            for work, figure in asyncio.run(import_module(f"benchmarks.speed.{module}").measure()).items():
                results[work, module].append(figure)
    medians = {key: statistics.median(figures) for key, figures in results.items()}
    print(f"{hardware()}; medians of {ROUNDS} rounds; in brackets, ours over theirs\n")
    print(f"| Work | {' | '.join(CONTESTANTS.values())} |\n{'| --- ' * (len(CONTESTANTS) + 1)}|")
    for work, title in WORK.items():
        cells = []
        for module in CONTESTANTS:
            figure = medians.get((work, module))
            ratio = f" ({medians[work, 'ours'] / figure:.2f})" if figure and module != "ours" else ""
            cells.append("" if figure is None else f"{figure:,.{2 if figure < 100 else 0}f}{ratio}")
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
