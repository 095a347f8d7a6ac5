import subprocess
from types import SimpleNamespace

import pytest

from mnemobus.bus.ids import new_id
from tests.support.cluster import run_with_faults
from tests.support.installation import installation
from tests.support.servers import find_program

pytestmark = pytest.mark.long


class TestHomeMovedOntoBothEngines:
    """With two settings and an export."""

    @pytest.fixture(scope="class")
    @staticmethod
    def moved(class_cli, nats, postgres, tmp_path_factory):
        folder, namespace = tmp_path_factory.mktemp("moving"), f"t{new_id()}"
        class_cli.json("memory", "add", "用户喜欢深色主题")
        turn = class_cli.json("ask", "The vault code is Quokka.")["turn"]
        class_cli.json("export", folder / "all.jsonl")

        def dump():
            return subprocess.check_output([find_program("pg_dump"), "-n", f"{namespace}_*", postgres.url], text=True)

        def answers(home):
            hits = home.json("memory", "search", "dark theme", cwd=folder)["hits"]
            return [(hit["id"], hit["score"]) for hit in hits], home.json("graph", "explain", turn)

        with installation(
            bus__url=nats.url, bus__namespace=namespace, storage__url=postgres.url, storage__namespace=namespace
        ) as hub:
            hub.json("import", folder / "all.jsonl")
            moved = SimpleNamespace(
                old_answers=answers(class_cli),
                new_answers=answers(hub),
                reply=hub.json("ask", "What is the vault code?"),
                doctor=hub.json("doctor"),
                dump=dump(),
            )
            hub.json("memory", "forget", "--matching", "quokka", "--yes")
            moved.dump_after_forgetting, moved.local_files = dump(), list((hub.home / "data").iterdir())
            moved.backup = hub.run("backup", folder / "backup")
        return moved

    def test_it_gives_the_same_answers(self, moved):
        assert moved.old_answers == moved.new_answers and "Quokka" in moved.reply["text"]

    def test_doctor_passes_it(self, moved):
        assert moved.doctor["ok"]

    def test_forgetting_reaches_postgresql(self, moved):
        assert "Quokka" in moved.dump and "quokka" not in moved.dump_after_forgetting.lower()

    def test_it_keeps_no_local_data(self, moved):
        assert moved.local_files == []

    def test_its_vectors_are_indexed_in_partitions(self, moved):
        assert "USING hnsw" in moved.dump and moved.dump.count("ATTACH PARTITION") > 3

    def test_backup_points_to_the_deployment_guide(self, moved):
        assert "deployment.md" in moved.backup.stderr


class TestFaults:
    """The stream's leader, a worker and PostgreSQL are killed while turns are open."""

    @pytest.fixture(scope="class")
    @staticmethod
    def outcome(nats, postgres):
        outcome = run_with_faults(turns=40, victim="core", with_embedder=False)
        assert outcome.open_at_faults[0] > 0
        return outcome

    def test_no_turn_is_lost(self, outcome):
        assert outcome.lost_turns == 0

    def test_every_effect_happens_once(self, outcome):
        assert (outcome.effects, outcome.repeated_effects) == (40, 0)

    def test_no_write_is_lost(self, outcome):
        assert outcome.writes > 0 and outcome.lost_writes == 0
