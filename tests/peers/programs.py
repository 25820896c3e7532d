"""The agents that `make test-peers` installed. No other copy on the machine is ever run."""

import os
import shutil
from pathlib import Path

FOLDER = Path(__file__).parents[2] / ".cache" / "peers" / "node_modules" / ".bin"


def path():
    missing = [each for each in ("claude", "codex", "opencode") if not (FOLDER / each).exists()]
    assert not missing, "Run `make test-peers`, which installs them."
    return os.pathsep.join((str(FOLDER), os.path.dirname(shutil.which("node")), "/usr/bin", "/bin"))
