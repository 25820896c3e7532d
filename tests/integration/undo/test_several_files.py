import pytest

from bosal.testing.script import call
from tests.support.patches import add, delete, move, patch, update


@pytest.mark.parametrize("ignored", ["", "*"], ids=["tracked", "ignored"])
async def test_undo_takes_back_all_of_a_patch_without_a_question(project, turn, picture, ignored):
    project.write(".gitignore", ignored)
    for name in ("a", "b", "c", "src/d"):
        project.write(name, "old\n").chmod(0o750)
    (project.root / "link").symlink_to("a")
    before = picture()

    async with project.session() as (session, _):
        first = patch(add("deep/er/new"), update("a"), delete("b"), update("c", to="moved/c"), delete("link"))
        await turn(
            session, call("read", path="b"), first, patch(move("src/d", "b")), call("write", path="c", content="again")
        )
        after = picture()
        proposal = await session.undo.propose()
        await session.undo.carry_out(proposal)
        undone = picture()
        await session.undo.carry_out(await session.undo.propose_redo())

    assert {"deep/er/new", "moved/c"} <= set(after) - set(before)
    assert [item for item in proposal.plan.items if item.doubt] == []
    assert undone == before
    assert picture() == after


async def test_undo_takes_back_a_structural_rewrite(project, turn, picture):
    pytest.importorskip("ast_grep_py")
    for name in ("a.py", "sub/b.py"):
        project.write(name, "old(1)\n")
    before = picture()

    async with project.session() as (session, _):
        await turn(session, call("ast_rewrite", pattern="old($A)", rewrite="new($A)"))
        rewritten = project.read("sub/b.py")
        await session.undo.carry_out(await session.undo.propose())

    assert rewritten == b"new(1)\n"
    assert picture() == before
