import json
import socket

import pytest

from bosal.core.errors import UsageError
from bosal.core.events import Notice
from bosal.core.messages import Usage
from bosal.models.available import Providers
from bosal.testing.fake import FakeProvider
from bosal.testing.script import Raw, Say, call
from bosal.testing.server import serve

LOCAL = ("ollama", "llamacpp", "lmstudio", "vllm")
KEY = "sk-a-planted-key-0123456789"


def listing(*models):
    return lambda *request: Raw(
        [json.dumps({"data": list(models)}).encode()], headers={"content-type": "application/json"}
    )


def point(project, **urls):
    project.configure("".join(f'[providers.{name}]\nbase_url = "{url}"\n' for name, url in urls.items()))


@pytest.fixture
def nobody(project):
    """Local servers are looked for, at an address of the test's own where none answers."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        project.environ["BOSAL_DETECT_LOCAL"] = "true"
        yield dict.fromkeys(LOCAL, f"http://127.0.0.1:{reserved.getsockname()[1]}/v1")


@pytest.mark.parametrize(
    ("variables", "chosen"),
    [
        (["GROQ_API_KEY", "ANTHROPIC_API_KEY"], "anthropic/claude-sonnet-5-5"),
        (["GEMINI_API_KEY"], "google/gemini-3.8-flash"),
        (["OPENCODE_ZEN_KEY"], "zen/claude-sonnet-5-5"),
        (["OPENCODE_API_KEY"], "zen/claude-sonnet-5-5"),
    ],
)
async def test_with_no_model_a_key_decides_and_the_choice_is_announced(project, variables, chosen):
    project.environ |= dict.fromkeys(variables, KEY)

    async with project.session() as (session, events):
        await session.use_model()
        model = session.models.current

    assert model.name == chosen
    assert events.of(Notice)[0].text.startswith(f"Using {chosen}, since its key is in {variables[-1]}.")


async def test_with_no_key_a_running_local_servers_likeliest_model_is_chosen(project, nobody):
    with serve(listing({"id": "nomic-embed"}, {"id": "llama3"}, {"id": "qwen3-coder"})) as url:
        point(project, **nobody | {"lmstudio": url})

        chosen = await Providers(project.setup()).choose()

    assert chosen == ("lmstudio/qwen3-coder", "its server is running")


async def test_with_nothing_at_all_the_ways_to_start_are_named(project, nobody):
    point(project, **nobody)

    with pytest.raises(UsageError, match=r"No model is set up\..*bosal auth login.*bosal demo"):
        await Providers(project.setup()).choose()


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("openai/gpt-6.2-sol", "There is no key for openai. Set OPENAI_API_KEY, or run `bosal auth login openai`"),
        ("chatgpt/gpt-6.2-sol", "You are not signed in to chatgpt"),
        ("antropic/claude", "There is no provider 'antropic'. Did you mean anthropic"),
        ("gpt-6.2-sol", "A model is named PROVIDER/ID"),
        ("custom/x", "custom has no address. Set BOSAL_BASE_URL"),
    ],
)
async def test_a_model_that_cannot_work_fails_before_any_request(project, name, problem):
    async with project.session(model=name) as (session, _):
        with pytest.raises(UsageError, match=problem):
            await session.prompt("hi")

    assert session.entries == []


async def test_a_resumed_session_keeps_its_model_unless_this_run_names_one(project, fake):
    fake.play(Say("1"), Say("2"), Say("3"))
    async with project.session() as (session, _):
        await session.prompt("first")
    project.configure('model = "custom/usual"')

    for named in ("", "custom/named"):
        project.environ["BOSAL_MODEL"] = named
        async with project.session(resume="") as (session, _):
            await session.prompt("more")

    assert [request["model"] for request in fake.requests] == ["fake", "fake", "named"]


async def test_a_vendor_of_the_users_own_is_used_with_its_key_and_its_cost_limit_holds(project):
    step = Say(calls=[call("find", pattern="*")], usage=Usage(400_000, 0))
    provider = FakeProvider(step, step, step, step, key=KEY)
    project.environ["MY_KEY"] = KEY
    with serve(provider.answer) as url:
        vendor = f'[providers.mine]\nbase_url = "{url}"\ndialect = "anthropic"\nkey_variables = ["MY_KEY"]\n'
        project.configure(f'{vendor}[models."mine/m"]\ninput_price = 1\noutput_price = 5\n')

        done = project.cli("run", "--model", "mine/m", "--max-cost", "1", "--output-format", "json", "go")

    result = json.loads(done.stdout)
    assert (done.returncode, result["subtype"], result["num_turns"]) == (3, "error_max_budget_usd", 3)
    assert result["total_cost_usd"] == pytest.approx(1.2)


def test_models_merges_the_providers_list_with_the_catalogue(project):
    project.environ["ANTHROPIC_API_KEY"] = KEY
    with serve(listing({"id": "claude-haiku-4-5", "max_input_tokens": 1234}, {"id": "claude-next"})) as url:
        point(project, anthropic=url)

        models = project.cli_json("models", "--json")

    found = [(each["model"], each["context_window"], each["input_price"]) for each in models]
    assert found == [("anthropic/claude-haiku-4-5", 1234, 1), ("anthropic/claude-next", None, None)]


def test_models_falls_back_to_the_catalogue_and_says_why(project):
    done = project.cli("models", "deepseek")

    assert done.returncode == 1
    assert "deepseek/deepseek-v4-pro" in done.stdout
    assert "There is no key for deepseek" in done.stderr


@pytest.mark.parametrize(
    ("reply", "verdict", "status"), [(Say(calls=[call("read", path="x")]), "ok", 0), (Say(KEY), "failed", 1)]
)
def test_doctor_tries_the_endpoint_and_its_tools_and_prints_nothing_secret(project, reply, verdict, status):
    with serve(FakeProvider(reply, key=KEY).answer) as url:
        project.use(url)
        project.environ["BOSAL_API_KEY"] = KEY

        done = project.cli("doctor", "--json")

    checks = {each["name"]: each for each in json.loads(done.stdout)}
    assert checks["key"]["finding"] == "custom, from BOSAL_API_KEY"
    assert (checks["endpoint"]["verdict"], checks["tools"]["verdict"], done.returncode) == ("ok", verdict, status)
    assert KEY not in done.stdout + done.stderr


def test_a_headless_run_with_a_key_in_the_environment_loads_nothing_that_it_does_not_use(project, served):
    project.environ |= {"BOSAL_API_KEY": KEY, "PYTHONPROFILEIMPORTTIME": "1"}
    served.play(Say("Hi."))

    done = project.cli("run", "hi")

    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert done.stdout == "Hi.\n"
    assert "httpx" in loaded
    assert not loaded & {
        "keyring",
        "textual",
        "rich",
        "pygments",
        "markdown_it",
        "tomlkit",
        "filelock",
        "tree_sitter",
        "regex",
    }
