import pytest

from tests.large.support import in_blocks


@pytest.fixture
def blocks(monkeypatch):
    with in_blocks(monkeypatch):
        yield
