"""Builds the orders database, gives two customers a past, and shows the prompt for one of them."""

import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from shutil import copytree

ORDERS = [
    (12345, "ada", "K2 keyboard", "held at the sorting depot", "2026-03-02", "Parcelway"),
    (67890, "bo", "Monitor arm", "delivered", "2026-02-20", "Swiftpost"),
]
COMPLAINTS = {
    "ada": "My last order arrived nine days late, and the box was crushed.",
    "bo": "My order arrived late, and the courier left it in the rain.",
}


def main(message: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        shop = Path(copytree(Path(__file__).parent, Path(scratch) / "shop"))
        with closing(sqlite3.connect(shop / "orders.db")) as database, database:
            database.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, customer, item, status, shipped, carrier)")
            database.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?)", ORDERS)

        def mnemobus(*arguments: str) -> str:
            program = Path(sys.executable).with_name("mnemobus")
            command = [str(program), "--home", f"{scratch}/home", "--config", str(shop / "config.toml"), *arguments]
            return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

        try:
            for customer, complaint in COMPLAINTS.items():
                mnemobus("--user", customer, "ask", complaint)
            print(mnemobus("--user", "ada", "agent", "context", message))
        finally:
            mnemobus("stop")


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]) or "My order #12345 still hasn't arrived")
