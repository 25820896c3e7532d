import tempfile
from pathlib import Path

import pytest

from tests.support.sandbox import KINDS, confine


@pytest.fixture(params=KINDS)
def confined(project, request):
    return confine(project, request.param)


@pytest.fixture
def bubblewrap(project):
    return confine(project, "bubblewrap")


@pytest.fixture
def landlock(project):
    return confine(project, "landlock")


@pytest.fixture
def short_folder():
    """For a socket, whose path must be short, or for another user, who cannot enter pytest's folders."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder).resolve()


@pytest.fixture(autouse=True)
def no_default_registries(monkeypatch):
    """The real tools would name real hosts."""
    monkeypatch.setattr("bosal.shell.network.registries._DEFAULTS", {})
