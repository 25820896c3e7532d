import os
import stat
import time

import pytest

from bosal.testing.script import Say
from bosal.undo import clock


@pytest.fixture
def picture(project):
    """Everything in the project: each path's mode, and its bytes or its link's target."""

    def take():
        found = {}
        for folder, folders, files in os.walk(project.root):
            for path in (project.root / folder / name for name in folders + files):
                mode = path.lstat().st_mode
                held = os.readlink(path) if stat.S_ISLNK(mode) else path.read_bytes() if stat.S_ISREG(mode) else None
                found[str(path.relative_to(project.root))] = mode, held
        return found

    return take


@pytest.fixture
def turn(fake):
    """One prompt, with a reply per call. It returns once the turn's changes are worked out."""

    async def play(session, *calls, prompt="go"):
        fake.play(*(Say(calls=[each]) for each in calls), Say("Done."))
        assert (await session.prompt(prompt)).outcome == "done"
        await session.undo.storage()

    return play


@pytest.fixture
def next_tick():
    """Returns once the file system stamps changes later than all that has happened."""

    def wait():
        now = time.time_ns()
        while clock.file_time() <= now:
            pass

    return wait
