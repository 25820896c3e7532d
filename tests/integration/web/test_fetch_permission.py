"""Where a fetch may go. The resolver and the transport are fakes."""

import asyncio

import anyio
import pytest

from tests.support.hooks import RECORD, heard, hook, install, replies
from tests.support.user import ALWAYS, NO, YES, User
from tests.support.web import PUBLIC, data_in

URL = "https://docs.example/"


async def fetch(project, url=URL, user=None, **settings):
    async with project.tools(approver=user, **settings) as tools:
        return await tools.fetch(url=url)


async def test_the_question_shows_the_whole_url_and_comes_before_any_lookup(project, web):
    url, user = f"{URL}?data={'x' * 5_000}&end", User(NO)

    result = await fetch(project, url, user)

    assert url in user.questions[0].subject
    assert user.questions[0].always == "WebFetch(domain:docs.example)"
    assert (result.status, web.lookups, web.requests) == ("denied", [], [])


async def test_always_holds_for_that_host_alone(project, web):
    web.serve(URL)

    async with project.tools(approver=(user := User(ALWAYS, NO))) as tools:
        results = [await tools.fetch(url=url) for url in (URL, "HTTPS://DOCS.example.", "https://docs.example.net/")]

    assert [each.status for each in results] == ["ok", "ok", "denied"]
    assert len(user.questions) == 2


@pytest.mark.parametrize("host", ["bad.example", "BAD.Example.", "%62ad.example", "bad.example:8443"])
async def test_a_deny_rule_holds_in_any_spelling_and_after_a_redirect(project, web, host):
    web.redirect(URL, f"https://{host}/")

    async with project.tools(mode="full", deny="WebFetch(domain:bad.example)") as tools:
        results = [await tools.fetch(url=url) for url in (f"https://{host}/", URL)]

    assert [each.status for each in results] == ["denied", "denied"]
    assert web.lookups == ["docs.example"]


async def test_a_redirect_asks_again_for_another_host_but_not_for_the_same(project, web):
    web.redirect(URL, "/moved")
    web.redirect(f"{URL}moved", "https://other.example/page?id=7")
    web.serve("https://other.example/page", "Arrived")

    result = await fetch(project, user=(user := User(YES, YES)))

    assert "https://other.example/page?id=7" in user.questions[1].subject
    assert user.questions[1].reason == "docs.example redirects to other.example."
    assert result.text.startswith("From https://other.example/page?id=7\n")
    assert data_in(result.text) == "Arrived"


async def test_a_hook_sees_each_url_and_can_stop_a_redirect(project, web):
    install(project, PreToolUse=[hook(RECORD, "WebFetch"), hook("! grep -q other.example || exit 2", "WebFetch")])
    web.redirect(URL, "/moved")
    web.redirect(f"{URL}moved", "https://other.example/")

    result = await fetch(project, mode="full")

    assert [each["tool_input"]["url"] for each in heard(project)] == [URL, f"{URL}moved", "https://other.example/"]
    assert (result.status, len(web.requests)) == ("denied", 2)


async def test_a_redirect_that_a_hook_would_rewrite_is_not_followed(project, web):
    install(project, PreToolUse=replies("PreToolUse", updatedInput={"url": URL, "prompt": ""}))
    web.redirect(URL, "https://other.example/")

    result = await fetch(project, mode="full")

    assert (result.status, len(web.requests)) == ("denied", 1)


async def test_an_ask_rule_asks_at_every_hop(project, web):
    web.redirect(URL, "/moved")

    result = await fetch(project, user=User(YES, NO), ask="WebFetch(domain:docs.example)")

    assert (result.status, len(web.requests)) == ("denied", 1)
    assert f"{URL}moved was not sent" in result.text


@pytest.mark.parametrize(
    "host", ["localhost", "a.localhost.", "2130706433", "[::1]", "169.254.169.254", "[::ffff:a00:1]", "inside.example"]
)
async def test_allowing_the_whole_web_opens_no_private_address(project, web, host):
    web.names["inside.example"] = ["10.0.0.5"]
    web.redirect(URL, f"http://{host}/")

    async with project.tools(allow=["WebFetch", "WebFetch(domain:*)"]) as tools:
        results = [await tools.fetch(url=url) for url in (f"http://{host}/", URL)]

    assert [(each.status, "a private address" in each.text) for each in results] == [("denied", True)] * 2
    assert web.connected == [PUBLIC]


async def test_a_rule_for_a_name_does_not_cover_the_private_address_that_it_gives(project, web):
    web.names["docs.example"] = ["10.0.0.5"]
    web.serve(URL)

    result = await fetch(project, user=(user := User(YES)), allow="WebFetch(domain:docs.example)")

    assert [(each.reason, each.always) for each in user.questions] == [
        ("docs.example leads to 10.0.0.5, a private address.", "WebFetch(domain:10.0.0.5)")
    ]
    assert (result.status, web.connected) == ("ok", ["10.0.0.5"])


async def test_localhost_takes_one_question_and_no_lookup(project, web):
    web.serve("http://localhost:3000/")
    web.down.add("127.0.0.1")

    result = await fetch(project, "http://localhost:3000", User(YES))

    assert (result.status, web.lookups, web.connected) == ("ok", [], ["127.0.0.1", "::1"])


async def test_the_connection_goes_to_the_checked_address_under_the_hosts_own_name(project, web):
    web.names["docs.example"] = ["10.0.0.5", "2606:2800:220:1::1", PUBLIC]
    web.down.add("2606:2800:220:1::1")
    web.serve(URL)

    result = await fetch(project, allow="WebFetch")

    assert (result.status, web.lookups, web.connected) == ("ok", ["docs.example"], ["2606:2800:220:1::1", PUBLIC])
    assert web.requests[-1].headers["host"] == web.requests[-1].extensions["sni_hostname"] == "docs.example"


async def test_a_private_address_is_judged_behind_a_proxy_too(project, web, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.invalid")
    web.names["docs.example"] = [PUBLIC, "10.0.0.5"]

    result = await fetch(project, allow="WebFetch")

    assert (result.status, web.requests) == ("denied", [])


async def test_the_time_that_the_user_takes_is_not_counted(project, web, monkeypatch):
    web.redirect(URL, "https://other.example/")
    web.serve("https://other.example/")
    loop = asyncio.get_running_loop()

    async def an_hour_later(question):
        monkeypatch.setattr(loop, "time", lambda clock=loop.time: clock() + 3_600)
        await anyio.wait_all_tasks_blocked()
        return YES

    result = await fetch(project, user=an_hour_later, allow="WebFetch(domain:docs.example)")

    assert result.status == "ok"


async def test_no_cookie_or_saved_password_is_sent(project, web):
    (project.user / ".netrc").write_text("default login me password hunter2")
    web.redirect(URL, "/next", set_cookie="id=1")
    web.serve(f"{URL}next")

    await fetch(project, mode="full")

    assert [set(each.headers) for each in web.requests] == [{"host", "accept", "accept-encoding", "user-agent"}] * 2


@pytest.mark.parametrize("location", ["file:///etc/passwd", "https://me:hunter2@other.example/", "http://[/"])
async def test_a_redirect_to_anything_but_a_plain_url_fails(project, web, location):
    web.redirect(URL, location)

    result = await fetch(project, mode="full")

    assert (result.status, len(web.requests)) == ("failed", 1)
    assert "inside bosal" not in result.text
