import json

from bosal.core.messages import Usage
from bosal.session.interface import Compact
from bosal.testing.fake import FakeProvider
from bosal.testing.script import Raw, Say
from bosal.testing.server import serve


async def test_each_cache_miss_names_its_cause(project, fake):
    cold, warm = Usage(2000, 10), Usage(2000, 10, 1900)
    fake.play(Say("Words. " * 400, usage=cold), Say("B", usage=warm), Say("Summary."), *[Say("C", usage=cold)] * 2)
    project.environ["BOSAL_CONTEXT_WINDOW"] = "32000"
    async with project.session() as (session, _):
        await session.prompt("One")
        await session.prompt("Two")
        await session.send(Compact())
        await session.prompt("Three")
        await session.prompt("Four")
        live = await session.session.context()

    report, text = project.cli_json("context", "--json"), project.cli("context").stdout

    assert [(miss["request"], miss["cause"]) for miss in report["cache_misses"]] == [
        (3, "a compaction"),
        (4, "the provider; the request's start was unchanged"),
    ]
    assert (report["window"], report["tokens"], report["parts"]) == (32_000, live["tokens"], live["parts"])
    assert "request 3: a compaction (2,000 tokens read again)" in text


async def test_a_window_from_the_servers_list_is_asked_for_or_else_called_unknown(project):
    provider = FakeProvider(Say("Hello."))

    def answer(method, *request):
        listed = json.dumps({"data": [{"id": "fake", "context_length": 24_000}]}).encode()
        return Raw([listed], headers={}) if method == "GET" else provider.answer(method, *request)

    with serve(answer) as url:
        project.use(url)
        async with project.session() as (session, _):
            await session.prompt("Hi")
            live = await session.session.context()

        listed = project.cli_json("context", "--json")
    del project.environ["BOSAL_BASE_URL"]
    without_server = project.cli("context")

    assert (live["window"], listed["window"]) == (24_000, 24_000)
    assert "the window is unknown" in without_server.stdout


async def test_context_and_doctor_name_what_was_found_but_not_read(project, served):
    project.write("AGENTS.override.md", "Read.")
    paths = [project.write(name, name) for name in ("AGENTS.md", "GEMINI.md", ".claude/skills/a/SKILL.md.txt")]
    served.play(Say("Hello."), Say("Hello."))
    async with project.session() as (session, _):
        await session.prompt("Hi")
        live = "".join((await session.session.context())["not_read"])

    shown = ["".join(project.cli(command).stdout.split()) for command in ("context", "doctor")]

    assert [path for text in (live, *shown) for path in paths if str(path) not in text] == []
