import subprocess
import sys

import pytest

from tests.support.headless import read_until
from tests.support.mcp import OFFICIAL


@pytest.fixture(scope="session")
def official():
    """The address of the servers that the official package runs."""
    with subprocess.Popen([sys.executable, OFFICIAL, "http"], stdout=subprocess.PIPE) as process:
        try:
            yield read_until(process.stdout, "\n").strip()
        finally:
            process.kill()
