import pytest

from bosal.testing.script import Say, call
from tests.support.app import open_app


@pytest.fixture
def script(project, fake):
    project.write("a.py", "x = 1\n")
    fake.play(
        Say(calls=[call("edit", path="a.py", old_string="1", new_string="2")]),
        Say("It is two."),
        Say(calls=[call("shell", command="echo made > b.txt")]),
        Say("It is made."),
    )


async def converse(app):
    for prompt, answer in (("change it", "It is two."), ("make one", "It is made.")):
        await app.submit(prompt)
        await app.sees(answer)
        await app.idle()
    await app.app_run.conversation.session.undo.storage()


async def choose(app, question, steps=0):
    await app.sees(question)
    await app.press(*["down"] * steps, "enter")


async def test_undo_shows_its_plan_and_hands_the_prompt_back_and_redo_puts_all_back(project, script):
    async with open_app(project, mode="full") as app:
        await converse(app)
        await app.submit("/undo")
        await choose(app, "remove   b.txt")
        await app.sees("Went back 1 prompt, and restored 1 path.")
        await app.idle()
        undone = app.ui.state.draft.text, "It is made." in app.screen, (project.root / "b.txt").exists()
        await app.press("ctrl+c")
        await app.submit("/redo")
        await choose(app, "recreate b.txt")
        await app.sees("It is made.")

    assert undone == ("make one", False, False)
    assert project.read("b.txt") == b"made\n"


@pytest.mark.parametrize(("steps", "held"), [(0, b"mine\n"), (1, b"x = 1\n")])
async def test_rewind_goes_to_a_chosen_prompt_asks_about_a_doubt_and_holds_on_resume(project, script, steps, held):
    async with open_app(project, mode="full") as app:
        await converse(app)
        project.write("a.py", "mine\n")
        await app.submit("/rewind")
        await choose(app, "Go back to before", 1)
        await choose(app, "Undo 2 prompts?")
        await choose(app, "Keep this change?", steps)
        await app.sees("Went back 2 prompts")
    async with open_app(project, resume="") as app:
        await app.sees("Went back 2 prompts")

        assert "It is two." not in app.screen
    assert {path.name: path.read_bytes() for path in project.root.iterdir()} == {"a.py": held}


async def test_diff_shows_what_edits_and_commands_changed_and_masks_secrets(project, script):
    project.environ["OPENAI_API_KEY"] = "dummy-key-of-some-length"

    async with open_app(project, mode="full", size=(100, 40)) as app:
        await converse(app)
        project.write("b.txt", "made\ndummy-key-of-some-length\n")
        await app.submit("/diff")
        await app.sees("What this session changed")
        page = app.screen.partition("What this session changed")[2]

    assert "a.py  changed, +1 -1\n  b.txt  created, +2 -0 (changed since" in page
    assert ("1 + x = 2" in page, "1 + made" in page, "dummy-key" in page) == (True, True, False)
