import pytest

from bosal.testing.script import Say, call
from tests.support.user import NO, YES, User

TOKEN = "dummy-words"


@pytest.mark.parametrize(
    ("name", "asks"),
    [
        *((name, True) for name in [".env", "api/.env.production", "prod.env", "tls/server.KEY", "id_rsa", "a.pem"]),
        *((name, False) for name in [".env.example", "sample.env", "id_rsa.pub", "cert.pem", ".env/bin/activate"]),
        *((name, False) for name in ["env.py", "keys.py"]),
    ],
)
async def test_a_file_whose_name_suggests_secrets_asks_before_it_is_read(project, name, asks):
    project.write(name, TOKEN)

    async with project.tools(approver=(user := User(YES))) as tools:
        result = await tools.read(path=name)

    assert [(each.tool, each.subject) for each in user.questions] == [("read", name)] * asks
    assert TOKEN in result.text


@pytest.mark.parametrize(
    ("name", "settings", "seen"),
    [
        (".env", {}, False),
        (".env", {"mode": "plan"}, False),
        (".env", {"allow": ["Read(.env)", "Read(link)"]}, True),
        (".env", {"mode": "full"}, True),
        ("notes", {"deny": ["Read(notes)"], "mode": "full"}, False),
        ("notes", {"ask": ["Read(notes)"], "allow": ["Read"]}, False),
    ],
)
@pytest.mark.parametrize("way", ["mention", "read", "link", "grep", "grep it", "cat"])
async def test_a_guard_on_reading_binds_every_way_to_read(project, fake, name, settings, seen, way):
    (project.root / "link").symlink_to(project.write(name, TOKEN))
    calls = {
        "read": call("read", path=name),
        "link": call("read", path="link"),
        "grep": call("grep", pattern="dummy"),
        "grep it": call("grep", pattern="dummy", path=name),
        "cat": call("shell", command=f"cat {name}"),
    }
    fake.play(*([Say(calls=[calls[way]])] if way in calls else []), Say("Done."))

    async with project.session(approver=User(NO), **settings) as (session, _):
        await session.prompt(f"See @{name}" if way == "mention" else "Look.")

    assert (TOKEN in str(fake.requests[-1])) == seen


async def test_a_new_secrets_file_can_be_made_but_an_edit_would_show_the_old_one(project):
    async with project.tools() as tools:
        made = await tools.write(path=".env", content="A=1\n")
        edited = await tools.edit(path=".env", old_string="1", new_string="2")

    assert (made.status, edited.status) == ("ok", "denied")
