"""The `mnemobus` command, with the config.toml beside this file."""

from pathlib import Path

from mnemobus.actors.cli import main

if __name__ == "__main__":
    raise SystemExit(main(bundled_config=Path(__file__).resolve().with_name("config.toml")))
