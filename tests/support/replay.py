"""Recording a session with the fake provider, and replaying it."""

import tempfile
from pathlib import Path

from bosal.testing.replay.past import open_past
from bosal.testing.replay.run import replay
from bosal.testing.script import Say, call


def does(name, /, **arguments):
    return Say(calls=[call(name, **arguments)])


async def record(project, served, *steps, prompt="go", **options):
    served.play(*steps, Say("Done."))
    async with project.session(**options) as (session, _):
        await session.prompt(prompt)
        await settled(session)
    return session


async def settled(session):
    """Waits for the checkpoint, which a session that only reads would otherwise cut short as it closes."""
    await session.undo.storage()


async def replayed(project, **settings):
    today = project.setup(**settings)
    with open_past(today, None) as past:
        return await replay(today, past, Path(tempfile.mkdtemp(dir=project.root.parent)))
