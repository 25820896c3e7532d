import pytest


@pytest.fixture(autouse=True)
def _no_proxies(project):
    """The project hides the developer's own."""
