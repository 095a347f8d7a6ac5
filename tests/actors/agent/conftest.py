import pytest


@pytest.fixture(scope="module")
def without():
    return ["embedder"]
