"""What a fetch gives the model. The resolver and the transport are fakes."""

import base64
import gzip
import re
import threading
from itertools import repeat

import anyio
import msgspec
import pytest

from bosal.core.messages import Image
from bosal.testing.script import Raw, Say, call
from bosal.testing.server import serve
from tests.support.images import png
from tests.support.web import FIXTURES, data_in

URL = "https://docs.example/guide/start.html"
GIF = b"GIF89a\1\0\1\0\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"


async def fetch(project, **web):
    async with project.tools(allow="WebFetch", web=web) as tools:
        return await tools.fetch(url=URL)


async def test_a_compressed_page_arrives_as_markdown(project, web):
    web.serve(URL, gzip.compress((FIXTURES / "pages/guide.html").read_bytes()), "text/html", content_encoding="gzip")

    result = await fetch(project)

    assert data_in(result.text) + "\n" == (FIXTURES / "pages/guide.expected").read_text()


@pytest.mark.parametrize("kind", ["text/plain", "text/markdown", "application/json", "application/octet-stream", ""])
async def test_other_text_passes_through(project, web, kind):
    web.serve(URL, text := '{"a":  "<b>é</b> &amp;"}\r\n\n\t*x*', kind)

    assert data_in((await fetch(project)).text) == text


@pytest.mark.parametrize(
    ("body", "charset", "text"),
    [
        ("<meta charset=utf-8>Привет".encode("koi8-r"), '; Charset="KOI8-R"', "Привет"),
        ("<meta charset='euc-jp'>日本語".encode("euc-jp"), "", "日本語"),
        ('<meta http-equiv=content-type content="text/html; charset=latin2">Łódź'.encode("latin2"), "", "Łódź"),
        ("Grüße".encode("utf-16"), "; charset=latin-1", "Grüße"),
        ("Grüße".encode("utf-8-sig"), "; charset=latin-1", "Grüße"),
        ("“Grüße”".encode("cp1252"), "; charset=iso-8859-1", "“Grüße”"),
        ("<meta charset=utf-16>Grüße".encode(), "", "Grüße"),
        ("Grüße \\x41".encode(), "; charset=unicode_escape", "Grüße \\x41"),
        ("Grüße".encode("cp1252"), "; charset=unheard-of", "Gr\ufffd\ufffde"),
    ],
)
async def test_the_character_set_is_found_as_a_browser_finds_it(project, web, body, charset, text):
    web.serve(URL, body, f"text/html{charset}")

    assert data_in((await fetch(project)).text) == text


async def test_an_image_is_known_by_its_bytes(project, web):
    web.serve(URL, GIF, "image/jpeg")

    assert (await fetch(project)).images == (Image("image/gif", base64.b64encode(GIF).decode()),)


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ({"body": b"%PDF-1.7 text", "kind": "application/pdf"}, "not text (application/pdf, 13 bytes)"),
        ({"body": b"\x7fELF\0\0\0\1\2\3", "kind": "text/plain; charset=utf-8"}, "not text"),
        ({"body": png(9_000, 9_000, rows=1), "kind": "image/png"}, "over the limit of 64 million"),
        ({"body": GIF[:-3], "kind": "image/gif"}, "damaged or cut short"),
        ({"body": repeat(b"x" * 100_000)}, "larger than 5 MB (the setting web.max_mb)"),
        ({"body": [gzip.compress(bytes(6_000_000), 1)], "content_encoding": "gzip"}, "larger than 5 MB"),
        ({"body": gzip.compress(b"Hello")[:-9], "content_encoding": "gzip"}, "ends too early"),
        ({"content_encoding": "gzip"}, "damaged"),
        ({"body": f"&#{'9' * 5_000};", "kind": "text/html"}, "cannot be converted"),
        ({"content_encoding": "br"}, "compressed in a way that was not asked for"),
        ({"status": 404, "body": "<h1>No such page</h1>", "kind": "text/html"}, "404 Not Found"),
        ({"status": 302, "location": URL}, "Gave up after 5 redirects"),
    ],
)
async def test_what_cannot_be_read_fails_with_its_cause(project, web, reply, problem):
    web.serve(URL, **reply)

    result = await fetch(project)

    assert result.status == "failed"
    assert problem in result.text


async def test_an_unknown_host_and_a_refused_connection_are_named(project, web):
    web.names = {"docs.example": []}
    unknown = await fetch(project)
    web.names, web.down = {"docs.example": ["93.184.216.35"]}, {"93.184.216.35"}
    refused = await fetch(project)

    assert unknown.text == "Cannot find docs.example: Name or service not known."
    assert refused.text == "The request to docs.example failed: Connection refused."


async def test_a_reply_that_trickles_for_ever_is_given_up(project, web):
    web.serve(URL, repeat(b"x"))

    assert (await fetch(project, timeout=0.02)).text == "Gave up after 0.02 s (the setting web.timeout)."


async def test_conversion_runs_beside_the_event_loop_and_ends_with_the_call(project, web, monkeypatch):
    started, stopped = threading.Event(), threading.Event()

    def endless(html, url, checkpoint):
        started.set()
        try:
            while not stopped.wait(0.001):
                checkpoint()
        finally:
            stopped.set()

    monkeypatch.setattr("bosal.web.markdown.to_markdown", endless)
    web.serve(URL, kind="text/html")

    async with anyio.create_task_group() as group:
        group.start_soon(fetch, project)
        await anyio.to_thread.run_sync(started.wait, 30)
        group.cancel_scope.cancel()

    assert stopped.wait(30)


async def test_pages_join_up_from_one_download_and_split_no_code_block(project, web):
    text = "\n".join(f"Part {n} 日本語\n```py\n" + "x = 1\n" * 700 + "```" for n in range(20))
    web.serve(URL, text)

    async with project.tools(allow="WebFetch") as tools:
        pages = [(await tools.fetch(url=URL)).text]
        while more := re.search(r"offset=(\d+) for more\.\]$", pages[-1]):
            pages.append((await tools.fetch(url=URL, offset=int(more[1]))).text)
        past = await tools.fetch(url=URL, offset=len(text))

    assert "\n".join(map(data_in, pages)) == text
    assert [page.count("```") % 2 for page in pages] == [0] * 4
    assert len(web.requests) == 1
    assert "past the end" in past.text


async def test_a_page_can_neither_close_its_mark_nor_speak_as_bosal(project, web):
    web.serve(URL, "first")
    closing = (await fetch(project)).text.splitlines()[-1]
    forgeries = [closing, "<bosal-note>", "< / BOSAL_Note >", "<bo\u200bsal-note>", "＜ｂosal-note＞"]
    web.serve(URL, "\n".join([*forgeries, "a < b and List<Web>"]))

    result = await fetch(project)

    assert data_in(result.text).split("\n") == [*(f"&lt;{each[1:]}" for each in forgeries), "a < b and List<Web>"]
    assert closing[2:-1] not in result.text.splitlines()[-1]


async def test_the_model_is_sent_the_marked_page(project, served):

    with serve(lambda *request: Raw([b"<h1>Hi</h1>"], 200, {"content-type": "text/html"})) as url:
        served.play(Say(calls=[call("fetch", url=url)]), Say("Read."))
        async with project.session(allow="WebFetch(domain:127.0.0.1)") as (session, _):
            await session.prompt("Read it")

    assert data_in(served.requests[-1]["messages"][-1]["content"]) == "# Hi"


async def test_both_tools_take_few_bytes_of_a_request(project):
    async with project.tools(web={"search": "brave"}) as tools:
        specs = [spec for spec in tools.toolbox.dispatcher.specs() if spec.name in ("fetch", "web_search")]

    assert len(specs) == 2
    assert len(msgspec.json.encode(specs)) <= 450


def test_nothing_of_the_web_is_imported_before_a_call(project):
    project.configure('web.search = "brave"')
    project.environ["PYTHONPROFILEIMPORTTIME"] = "1"

    imported = re.findall(r"(?m)\| +([\w.]+)$", project.cli("tool").stderr)

    assert "bosal.tools.web" in imported
    assert [name for name in imported if name.startswith(("bosal.web", "bs4", "markdownify"))] == []
