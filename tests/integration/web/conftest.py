import pytest

from tests.support.web import FakeWeb


@pytest.fixture
def web(project, monkeypatch):
    return FakeWeb(monkeypatch)
