import gc
import os
import signal

import pytest

from bosal.config import addresses
from bosal.testing.fake import FakeProvider
from bosal.testing.routes import route
from bosal.testing.server import serve
from tests.support.project import Project

pytest_plugins = ["tests.support.boundaries", "tests.support.seeding", "pytester"]


def pytest_configure():
    # A shell starts a background job with Ctrl+C ignored, which the commands that tests interrupt would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is loaded here lasts for the whole run, so the garbage collector need never go through it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Also hides the developer's own home, proxies and gateways from code that runs in this process."""
    made = Project(tmp_path.resolve())
    monkeypatch.setenv("HOME", str(made.user))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name in (*addresses.VARIABLES, "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    return made


@pytest.fixture
def fake(project):
    """The project's model, as a respx route."""
    provider = FakeProvider()
    with route(provider.answer) as url:
        project.use(url)
        yield provider
    assert not provider.rejections


@pytest.fixture
def served(project):
    """The project's model, on a loopback port."""
    provider = FakeProvider()
    with serve(provider.answer) as url:
        project.use(url)
        yield provider
    assert not provider.rejections
