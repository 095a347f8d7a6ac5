"""Times "analyze today's sales and make a PDF" against a running hub, at two sizes."""

import random
import statistics
import threading
import time
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import psutil

from benchmarks.harness import hardware
from tests.support.installation import Installation, installation

REQUEST = "帮我分析今天的销售数据并生成PDF报表"


def write_sales(path: Path, rows: int) -> None:
    chance, today = random.Random(1), datetime.now().astimezone().date()
    regions, products = ["华东", "华北", "华南", "西南"], [f"产品{number}" for number in range(200)]
    with path.open("w", encoding="utf-8") as file:
        file.write("订单号,日期,地区,产品,数量,销售额\n")
        for number in range(rows):
            day, amount = today - timedelta(chance.randrange(400)), chance.randrange(100, 900_000) / 100
            sold = f"{chance.choice(regions)},{chance.choice(products)},{chance.randint(1, 9)}"
            file.write(f'SO{number},{day},{sold},"¥{amount:,.2f}"\n')


def timed(made: Installation, folder: Path) -> tuple[float, float]:
    """Return the seconds, and the largest that a skill's process grew, in MB."""
    skills, peak, done = psutil.Process(made.actors()["skills"]["pid"]), [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            with suppress(psutil.Error):
                peak.extend(child.memory_info().rss for child in skills.children())

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        made.json("skill", "do", REQUEST, cwd=folder)
        return time.perf_counter() - start, max(peak) / 2**20
    finally:
        done.set()
        watcher.join()


def main() -> None:
    print(
        f"{hardware()}\n\n| Rows | First run, s | Median of 3 more, s | Worker's peak, MB |\n| --- | --- | --- | --- |"
    )
    for rows in (10_000, 1_000_000):
        with installation() as made:
            folder = made.cwd / "project"
            folder.mkdir()
            write_sales(folder / "销售数据.csv", rows)
            made.json("skill", "chain", REQUEST, cwd=folder)
            first, *later = [timed(made, folder) for _ in range(4)]
            peak = max(size for _, size in (first, *later))
            print(
                f"| {rows:,} | {first[0]:.2f} | {statistics.median(seconds for seconds, _ in later):.2f} | {peak:.0f} |"
            )


if __name__ == "__main__":
    main()
