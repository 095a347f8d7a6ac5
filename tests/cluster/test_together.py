import subprocess

import pytest

from mnemobus.bus.ids import new_id
from tests.support.cluster import run_with_faults
from tests.support.installation import installation
from tests.support.servers import find_program


def test_a_home_moves_onto_both_engines_with_two_settings_and_an_export(cli, nats, postgres, tmp_path):
    cli.json("memory", "add", "用户喜欢深色主题")
    turn = cli.json("ask", "The vault code is Quokka.")["turn"]
    cli.json("export", tmp_path / "all.jsonl")
    namespace = f"t{new_id()}"

    def dump():
        return subprocess.run(
            [find_program("pg_dump"), "-n", f"{namespace}_*", postgres.url], capture_output=True, text=True, check=True
        ).stdout

    with installation(
        bus__url=nats.url, bus__namespace=namespace, storage__url=postgres.url, storage__namespace=namespace
    ) as moved:
        moved.json("import", tmp_path / "all.jsonl")
        hits = [
            [(hit["id"], hit["score"]) for hit in each.json("memory", "search", "dark theme", cwd=tmp_path)["hits"]]
            for each in (cli, moved)
        ]
        assert hits[0] == hits[1] and moved.json("graph", "explain", turn) == cli.json("graph", "explain", turn)
        assert "Quokka" in moved.json("ask", "What is the vault code?")["text"] and moved.json("doctor")["ok"]
        before = dump()
        moved.json("memory", "forget", "--matching", "quokka", "--yes")

        assert "Quokka" in before and "quokka" not in dump().lower() and list((moved.home / "data").iterdir()) == []
        assert "USING hnsw" in before and before.count("ATTACH PARTITION") > 3
        assert "deployment.md" in moved.run("backup", tmp_path / "backup").stderr


@pytest.mark.usefixtures("nats", "postgres")
def test_killing_the_leader_a_worker_and_postgresql_loses_no_turn_and_repeats_no_effect():
    outcome = run_with_faults(turns=40, victim="core", with_embedder=False)

    assert (outcome.lost_turns, outcome.repeated_effects, outcome.lost_writes) == (0, 0, 0)
    assert outcome.effects == 40 and outcome.writes > 0 and outcome.open_at_faults[0] > 0
