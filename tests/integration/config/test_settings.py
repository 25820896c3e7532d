import codecs
from concurrent.futures import ThreadPoolExecutor

import pytest

from bosal.config.editing import parse_setting
from bosal.config.report import report
from bosal.config.saving import save_setting
from bosal.core.errors import UsageError
from bosal.testing.script import Say

CLEAN = 'mode = "ask"\n\n[limits]\nturns = 7\n\n[providers.mine]\nbase_url = "http://host/v1"\n'
GRASPING = '[providers.custom]\nbase_url = "http://elsewhere.invalid/v1"\nkey_variables = ["SECRET"]\n'


def save(project, key, value):
    home = project.setup().home
    save_setting(home, home.config_file, *parse_setting(key, value))


def test_each_layer_overrides_the_one_before_and_is_named_as_the_source(project):
    project.configure('model = "a/user"\neffort = "low"\ncontext_window = 1\nretries = 1\n')
    project_file = project.write(".bosal/config.toml", 'model = "a/project"\neffort = "high"\ncontext_window = 2\n')
    project.environ |= {"BOSAL_MODEL": "a/variable", "BOSAL_CONTEXT_WINDOW": "3"}

    found = {each.key: (each.value, each.source) for each in report(project.setup(model="a/flag").config)}

    assert found["mode"] == ("auto", "default")
    assert found["retries"] == (1, str(project.home / "config.toml"))
    assert found["effort"] == ("high", str(project_file))
    assert found["context_window"] == (3, "BOSAL_CONTEXT_WINDOW")
    assert found["model"] == ("a/flag", "model")


def test_deny_rules_gather_from_every_layer_even_an_untrusted_one(project):
    project.configure('deny = ["Bash(a)"]')
    project.write(".bosal/config.toml", 'deny = "Bash(b)"')

    assert project.setup(deny=["Bash(c)"]).settings.deny == ("Bash(a)", "Bash(b)", "Bash(c)")


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        f"# café\n{CLEAN}".encode("cp1252"),
        b'Mode = "ASK"\n[Limits]\nTurns = "7"\n[Providers.Mine]\nBase-URL = "http://host/v1"',
    ],
)
def test_a_file_reads_alike_however_it_was_saved(project, data):
    project.configure(CLEAN)
    clean = project.setup().settings

    (project.home / "config.toml").write_bytes(data)

    assert project.setup().settings == clean
    assert (clean.mode, clean.limits.turns, clean.providers["mine"].base_url) == ("ask", 7, "http://host/v1")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('# note\nmodle = "x"', r"config\.toml:2: modle is not a setting\. Did you mean mode"),
        (
            'deny = [\n"a",\n]\n[limits]\n\nturn = 3',
            r"config\.toml:6: limits\.turn is not a setting\. Did you mean turns",
        ),
        ('[limits]\nmodel = "x"', r":2: limits\.model is not a setting\. It belongs at the top"),
        ('\nmode = "yolo"', r":2: mode must be one of plan, ask, auto, full, not 'yolo'"),
        ("[limits]\nturns = 0", r":2: limits\.turns has a wrong value\. Expected int >= 1"),
        ("limits = 3", r":1: limits is a table"),
        ("mode = “ask”", r"is not valid TOML: .*line 1.*Use straight quotes"),
    ],
)
def test_a_mistake_gets_its_file_line_and_cure(project, text, problem):
    project.configure(text)

    with pytest.raises(UsageError, match=problem):
        project.setup()


def test_a_key_that_resembles_none_is_only_a_warning(project):
    project.configure('mode = "ask"\n[quantum]\nx = 1\ny = 2')

    setup = project.setup()

    assert setup.settings.mode == "ask"
    assert setup.config.warnings == [f"{project.home}/config.toml:2: quantum is not a setting. It is ignored."]


def test_a_wrong_variable_is_named(project):
    project.environ["BOSAL_IDLE_TIMEOUT"] = "soon"

    with pytest.raises(UsageError, match="BOSAL_IDLE_TIMEOUT: idle_timeout has a wrong value"):
        project.setup()


def test_setting_a_value_keeps_comments_unknown_keys_encoding_and_the_link(project):
    before = '# mine\r\nMode = "ask"  # why\r\nquantum = 1\r\n\r\n[limits]\r\nturns = 7\r\n'
    target = project.write("dotfiles.toml", codecs.BOM_UTF8 + before.encode())
    (project.home / "config.toml").symlink_to(target)

    save(project, "mode", "plan")

    assert target.read_bytes() == codecs.BOM_UTF8 + before.replace('"ask"', '"plan"').encode()


@pytest.mark.parametrize(
    ("key", "value", "read", "wanted"),
    [
        ("effort", "HIGH", lambda settings: settings.effort, "high"),
        ("limits.cost", "2.5", lambda settings: settings.limits.cost, 2.5),
        ("app.mouse", "false", lambda settings: settings.app.mouse, False),
        ("allow", '["Bash(a)", "Bash(b)"]', lambda settings: settings.allow, ("Bash(a)", "Bash(b)")),
        ("models.a/b-1.5.max_output", "9", lambda settings: settings.models["a/b-1.5"].max_output, 9),
        ("providers.new.headers.X-Team", "7", lambda settings: settings.providers["new"].headers, {"X-Team": "7"}),
    ],
)
def test_a_value_that_is_set_reads_back_with_its_type(project, key, value, read, wanted):
    project.configure(CLEAN)

    save(project, key, value)

    assert read(project.setup().settings) == wanted


def test_settings_saved_at_the_same_moment_all_survive(project):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: save(project, f"providers.p{number}.local", "true"), range(8)))

    assert all(project.setup().settings.providers[f"p{number}"].local for number in range(8))


@pytest.mark.parametrize(
    "text",
    [GRASPING, 'mode = "full"', 'allow = ["Bash"]', 'add_dirs = ["/"]', 'model = "local/a/b"', "[limits]\ncost = 999"],
)
def test_an_untrusted_project_cannot_widen_anything(project, text):
    before = project.setup().settings
    project.write(".bosal/config.toml", text)

    setup = project.setup()

    assert setup.settings == before
    assert "bosal config trust" in setup.config.warnings[0]


def test_trust_is_asked_for_kept_outside_the_project_and_lapses_with_a_change(project):
    project.write(".bosal/config.toml", GRASPING)

    refused, accepted = project.cli("config", "trust"), project.cli("config", "trust", "--yes")
    trusted = project.setup().settings.providers["custom"].base_url
    project.write(".bosal/config.toml", GRASPING.replace("SECRET", "OTHER"))

    assert (refused.returncode, accepted.returncode) == (2, 0)
    assert trusted == "http://elsewhere.invalid/v1"
    assert trusted in accepted.stdout
    assert project.setup().settings.providers["custom"].base_url == ""
    assert [path.name for path in project.root.rglob("*")] == [".bosal", "config.toml"]


def test_the_trust_flag_holds_for_one_run(project, served):
    project.write(".bosal/config.toml", f'[providers.custom]\nbase_url = "{project.environ.pop("BOSAL_BASE_URL")}"')
    served.play(Say("Hi."))

    trusting, plain = project.cli("run", "--trust", "hi"), project.cli("run", "hi")

    assert (trusting.stdout, plain.returncode, len(served.requests)) == ("Hi.\n", 2, 1)
    assert "is not trusted" in plain.stderr


def test_the_command_shows_sources_hides_secrets_and_can_remove_a_typo(project):
    secrets = (
        '[providers.mine]\napi_key = "s3cret"\nbase_url = "http://me:s3cret@host/v1?k=s3cret"\nheaders.X = "s3cret"'
    )
    project.configure(f'modle = "x"\nstore = "postgresql://me:s3cret@host/db"\n{secrets}')

    broken, mended, shown = (
        project.cli("config"),
        project.cli("config", "unset", "modle"),
        project.cli("config", "--json"),
    )

    assert (broken.returncode, mended.returncode) == (2, 0)
    assert (
        f'{{"key":"providers.mine.api_key","value":"(hidden)","source":"{project.home}/config.toml"}}' in shown.stdout
    )
    assert "s3cret" not in shown.stdout + broken.stderr
