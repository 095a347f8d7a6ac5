import pytest


@pytest.fixture
def repository(tmp_path):
    """Makes a folder that is a project of its own."""

    def make(name="shop"):
        (tmp_path / name / ".git").mkdir(parents=True)
        return (tmp_path / name).resolve()

    return make


@pytest.fixture
def running(cli):
    """`cli`, with its hub up."""
    cli.json("memory", "list")
    return cli
