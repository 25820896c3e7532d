"""Files as version 1 wrote them. If one stops opening, mend the code and leave the file alone."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec

from bosal.auth.tokens import Tokens
from bosal.config.providers import Vendor
from bosal.store.sqlite import SessionInfo, SqliteStore
from bosal.testing.script import Say
from tests.support.child import fake_keyrings
from tests.support.credentials import WORKING, credentials_in, saved_tokens

V1 = Path(__file__).parents[3] / "fixtures" / "formats" / "v1"


def restore(project):
    """Returns the entries as they are stored."""
    with closing(sqlite3.connect(project.home / "sessions.db")) as db:
        db.executescript((V1 / "sessions.sql").read_text(encoding="utf-8"))
        return [json.loads(body) for (body,) in db.execute("SELECT body FROM entries ORDER BY number")]


def narrowed(value, like):
    """`value` without the fields that were added since `like` was written."""
    if isinstance(like, dict):
        return {name: narrowed(value[name], like[name]) for name in like}
    if isinstance(like, list):
        return [narrowed(*pair) for pair in zip(value, like, strict=True)]
    return value


def test_a_version_1_store_opens_with_every_field_of_every_entry(project):
    written = restore(project)

    with closing(SqliteStore(project.home / "sessions.db")) as store:
        (session,) = store.sessions()
        log = store.read(session.id)

    assert session == SessionInfo("00112233aabbccdd", "/project", "Fix the café's sign 🪧", 1767225600, 1767225608)
    assert {each["type"] for each in written} == {"prefix", "user", "note", "reply", "tool_result", "turn_end"}
    assert narrowed(msgspec.to_builtins(log.entries), written) == written


async def test_a_version_1_session_can_be_continued(project, fake):
    restore(project)
    fake.play(Say("Done."))

    async with project.session(resume="0011") as (session, _):
        end = await session.prompt("And now?")

    results = [each["content"] for each in fake.requests[0]["messages"] if each["role"] == "tool"]
    assert (end.outcome, results) == ("done", ["Edited sign.txt.\n\n<bosal-note>\nFormatted.\n</bosal-note>"])


def test_version_1_credentials_open_whole(project):
    shutil.copy(V1 / "credentials.json", project.home)
    fake_keyrings.keep({f"bosal/anthropic in {project.home}": "dummy-in-keyring"})

    credentials = credentials_in(project.home, WORKING)

    assert credentials.saved() == ["anthropic", "chatgpt", "openai"]
    assert [credentials.find(name, Vendor()).secret for name in ("openai", "anthropic")] == [
        "dummy-key",
        "dummy-in-keyring",
    ]
    assert saved_tokens(credentials) == Tokens(
        "dummy-client", "dummy-access", "dummy-refresh", 1767225600, "ada@example.com"
    )
    assert credentials.vault.install_id() == "00000000-0000-4000-8000-000000000000"
