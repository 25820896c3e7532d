"""Skills and commands in a scratch project, and what the model is told of them."""

from bosal.config.trust import Record
from bosal.core.entries import Note
from bosal.testing.script import Say


def skill(project, name, head="", body="Do it.", folder=".claude/skills"):
    return project.write(
        f"{folder}/{name}/SKILL.md", f"---\ndescription: About {name}\n{head}\n---\n{body}\n"
    ).resolve()


def accept(project):
    """Say yes to the trust question."""
    setup = project.setup()
    Record(setup.home, setup.root).keep("accepted", setup.config.untrusted)


def expansions(events):
    return [note.text.partition("\n\n")[2] for note in events.of(Note) if note.topic == "command"]


async def told(project, fake, prompt, **settings):
    """What a command stood for, and the events of its turn."""
    fake.play(Say("Done."))
    async with project.session(**settings) as (session, events):
        await session.prompt(prompt)
    return "".join(expansions(events)), events
