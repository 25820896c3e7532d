import pytest

from bosal.core.events import Answer
from bosal.testing.script import Say, call
from tests.support.secrets import KEY_LINES, PLAIN, TOKEN, TOKENS, armoured, leaks, placeholders, untagged

OTHER = TOKENS["aws"]
FILE = f"secret = {TOKEN}\r\nurl = https://me:{PLAIN}@host\r\ndebug = no\r\n"


def edit(old, new, **more):
    return "edit", {"path": "app.ini", "old_string": old, "new_string": new, **more}


async def send(project, change):
    """Read the file, then make a call in which {token} is the placeholder that the read gave."""
    project.write("app.ini", FILE)
    tool, arguments = change
    async with project.tools(mode="full") as tools:
        token, _ = placeholders((await tools.read(path="app.ini")).text)
        filled = {name: each.format(token=token) if isinstance(each, str) else each for name, each in arguments.items()}
        return (await tools.reply(call(tool, **filled)))[0]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (edit("no", "yes"), FILE.replace("= no", "= yes")),
        (edit("secret = {token}", "key = '{token}'"), FILE.replace(f"secret = {TOKEN}", f"key = '{TOKEN}'")),
        (edit("secret", "token", replace_all=True), FILE.replace("secret", "token")),
        (edit("{token}", "$TOKEN"), FILE.replace(TOKEN, "$TOKEN")),
        (("write", {"path": "app.ini", "content": "a = 1\nb = {token}\n"}), f"a = 1\r\nb = {TOKEN}\r\n"),
    ],
    ids=["beside", "around", "word-of-the-placeholder", "removed", "rewritten"],
)
async def test_a_file_with_secrets_is_edited_through_their_placeholders(project, change, expected):
    result = await send(project, change)

    assert (result.status, project.read("app.ini").decode()) == ("ok", expected)
    assert leaks(TOKEN, repr(result)) + leaks(PLAIN, repr(result)) == []


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (("write", {"path": "new.ini", "content": "{token}"}), "not in this file"),
        (edit("{token}", "[secret:0badc0de]"), "copy it exactly"),
        (edit("{token}", "{token:.13}]"), "copy it exactly"),
        (edit("debug = no", "debug = {token}"), "not copied"),
        (edit("= {token}", "= x{token}"), "no longer be recognised"),
        (edit("https://me:", ""), "no longer be recognised"),
        (("shell", {"command": "echo 'secret = {token}' > app.ini"}), "from its variable or file"),
        (("write", {"path": "{token}", "content": "x"}), "only stands for a secret"),
    ],
    ids=["elsewhere", "unknown", "miscopied", "copied", "disguised", "context-removed", "command", "path"],
)
async def test_a_placeholder_never_reaches_the_disk_nor_brings_its_value_out(project, change, advice):
    result = await send(project, change)

    assert (result.status, advice in result.text) == ("failed", True)
    assert {path.name: path.read_bytes().decode() for path in project.root.iterdir()} == {"app.ini": FILE}


async def test_a_right_guess_at_part_of_a_secret_fails_just_as_a_wrong_one_does(project):
    right, wrong = [await send(project, edit(f"secret = {start}", "x")) for start in (TOKEN[:6], "ghp_00")]

    assert (right.status, right.text) == ("failed", wrong.text)


async def test_text_that_only_looks_like_a_placeholder_stays_editable(project):
    project.write("notes.md", "It shows as [secret:0badc0de].\n")

    async with project.tools() as tools:
        await tools.edit(path="notes.md", old_string="as [secret:0badc0de]", new_string="like [secret:0badc0de]")

    assert project.read("notes.md") == b"It shows like [secret:0badc0de].\n"


async def test_the_diff_that_the_user_approves_is_masked_even_inside_a_key(project):
    project.write("deploy.yml", f"{armoured([KEY_LINES[0]] * 5)}\nport: 1\n")
    questions = []

    async def approve(question):
        questions.append(question)
        return Answer(True)

    async with project.tools(mode="ask", approver=approve) as tools:
        await tools.edit(path="deploy.yml", old_string="port: 1", new_string="port: 2")

    assert untagged(questions[0].diff).splitlines()[1:3] == [" [secret]"] * 2
    assert project.read("deploy.yml").decode() == f"{armoured([KEY_LINES[0]] * 5)}\nport: 2\n"


async def test_a_token_that_the_model_makes_up_is_written_but_a_key_that_it_quotes_is_not(project, fake):
    project.environ["BOSAL_API_KEY"] = PLAIN
    writes = [call("write", path="fixture.txt", content=OTHER), call("write", path="key.txt", content=PLAIN)]
    fake.play(Say(calls=writes), Say("Done."))

    async with project.session() as (session, events):
        await session.prompt("Go")

    assert {path.name: path.read_text() for path in project.root.iterdir()} == {"fixture.txt": OTHER}
    assert leaks(OTHER, repr(events)) + leaks(PLAIN, repr(events)) == []
