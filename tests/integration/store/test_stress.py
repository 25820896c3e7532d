import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.project import PATIENCE

SCRIPT = Path(__file__).parents[3] / "scripts" / "stress_store.py"


@pytest.mark.parametrize("flags", [[], ["--postgres"]], ids=["sqlite", "postgres"])
def test_writers_that_race_and_are_killed_lose_nothing_that_was_acknowledged(request, project, flags):
    if flags:
        project.environ["TEST_POSTGRES_URL"] = request.getfixturevalue("postgres_url")

    argv = [sys.executable, SCRIPT, "--writers", "4", "--kills", "12", *flags]
    run = subprocess.run(argv, env=project.environ, capture_output=True, text=True, timeout=PATIENCE)

    assert (run.returncode, run.stderr, run.stdout.endswith(" 0 problems\n")) == (0, "", True), run.stdout
