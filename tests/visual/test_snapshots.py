"""Review changes with `make snapshots-review`, and take them with `make snapshots-accept`."""

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from bosal import __version__
from tests.visual.scenes import SCENES, staged


class TextFile(SingleFileSnapshotExtension):
    file_extension = "txt"
    _write_mode = WriteMode.TEXT


@pytest.fixture
def snapshot(snapshot):
    return snapshot.use_extension(TextFile)


def framed(app):
    edge = "─" * app.ui.size[0]
    rows = [f"┌{edge}┐", *(f"│{strip.text}│" for strip in app.strips), f"└{edge}┘", ""]
    return "\n".join(rows).replace(__version__, "#" * len(__version__))


def styled(app):
    rows = [
        " ".join(f"<{each.style}>{each.text.strip()}" for each in strip if each.text.strip()) for strip in app.strips
    ]
    return "\n".join(rows).replace(__version__, "#") + "\n"


@pytest.mark.parametrize("name", SCENES)
async def test_layout(project, snapshot, name):
    async with staged(project, name) as app:
        screen = framed(app)

    assert screen == snapshot


@pytest.mark.parametrize("theme", ["dark", "light", "terminal"])
async def test_colours(project, snapshot, theme):
    async with staged(project, "tool", app={"theme": theme}) as app:
        screen = styled(app)

    assert screen == snapshot


async def test_monochrome(project, snapshot):
    project.environ["NO_COLOR"] = "1"

    async with staged(project, "permissions", app={"theme": "dark"}) as app:
        screen, styles = styled(app), [segment.style for strip in app.strips for segment in strip]

    assert screen == snapshot
    assert not any(style.color or style.bgcolor for style in styles)
