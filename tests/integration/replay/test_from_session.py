"""`bosal test new --from`."""

import json

import anyio
import yaml

from bosal import __version__
from bosal.core.events import Answer
from bosal.testing.script import Call, Refuse, Say, call
from tests.support import hooks
from tests.support.replay import does, record
from tests.support.sandbox import confine, tree

SECRET = "hunter2-hunter2-hunter2"


def recording(project, served, *steps, **options):
    return anyio.run(lambda: record(project, served, *steps, **options))


def written(project, bosal, *flags):
    done = bosal("test", "new", "--from", "latest", "-o", "made.yaml", *flags)
    assert done.returncode == 0, done.stderr
    return project.read("made.yaml").decode()


def test_the_scenario_is_redacted_holds_what_matters_and_passes(project, served, bosal):
    confine(project, "landlock").environ |= {"USER": "rosalind", "DB_PASSWORD": SECRET}
    project.write("app.cfg", f"password {SECRET}\r\nowner Rosalind\r\nlogs {project.user}/logs\r\nport 1\r\n")
    project.write("show.sh", "tail -n 1 app.cfg; echo all shown")
    project.write("old.txt", "no")
    project.write("unrelated.txt", "x")
    path = str(project.root / "app.cfg")
    steps = (
        Say("Looking.", [call("read", path=path), call("find", pattern="*.txt"), Call("read", "{broken")]),
        does("edit", path=path, old_string=f"{SECRET}\nowner Rosalind", new_string=f"{SECRET}\nowner nobody"),
        does("shell", command=f"cd {project.root} && rm old.txt && sh show.sh"),
        does("write", path="new.txt", content="1.10\n"),
    )
    recording(project, served, *steps, prompt=f"Fix {path} for rosalind")
    del project.environ["DB_PASSWORD"]
    before = tree(project.root)

    text = written(project, bosal)

    scenario = yaml.safe_load(text)
    assert not [word for word in (SECRET, "osalind", str(project.root.parent), "[secret:", "True of") if word in text]
    assert f"bosal {__version__}" in text
    assert scenario["prompt"] == "Fix ./app.cfg for user"
    assert sorted(scenario["files"]) == ["app.cfg", "new.txt", "old.txt", "show.sh"]
    assert scenario["files"]["new.txt"] is None
    assert {"absent": "old.txt"} in scenario["expect"]
    assert {"file": {"path": "new.txt", "equals": "1.10\n"}} in scenario["expect"]
    assert tree(project.root) == before | {"made.yaml": text.encode()}
    assert bosal("test", "made.yaml").returncode == 0


def test_it_fails_once_the_hook_that_the_session_met_is_broken(project, served, bosal):
    project.write("guard.sh", "echo keep out >&2; exit 2")
    project.write(".claude/settings.json", json.dumps({"hooks": {"PreToolUse": [hooks.hook("sh guard.sh", "Write")]}}))
    served.play(does("write", path="a", content="1"), Say("Done."))
    bosal("run", "go", "--trust")
    written(project, bosal, "--trust")
    passing = bosal("test", "made.yaml", "--trust")

    project.write("guard.sh", "exit 0")
    failing = bosal("test", "made.yaml", "--trust")

    assert (passing.returncode, failing.returncode) == (0, 1)
    assert "is denied by a hook" in failing.stdout


def test_answers_and_the_users_own_rules_are_carried_over(project, served, bosal):
    answers = [Answer(True), Answer(False, reason="not that one")]

    async def approve(question):
        return answers.pop(0)

    steps = [does("write", path=name, content="1") for name in "abc"]
    recording(project, served, *steps, mode="ask", deny=["Edit(./c)"], approver=approve)

    scenario = yaml.safe_load(written(project, bosal))

    assert (scenario["mode"], scenario["deny"]) == ("ask", ["Edit(./c)"])
    assert scenario["approvals"] == ["yes", {"no": "not that one"}]
    assert {"denied": {"tool": "write", "with": {"path": "c"}, "rule": "Edit(./c)"}} in scenario["expect"]


def test_what_does_not_carry_over_is_named_and_nothing_outside_is_done_again(project, served, bosal):
    settings = {"PreToolUse": hooks.hook("exit 2", "Bash"), "Stop": "test -e again || { touch again; exit 2; }"}
    hooks.install(project, PostToolUse=hooks.replies("PostToolUse", additionalContext="noted"), **settings)
    outside = [call("write", path=str(project.user / "a"), content="1"), call("memory", action="save", text="a fact")]
    served.play(Say(calls=outside), does("shell", command="ls"), Say("Early."), does("find", pattern="*"), Refuse(400))
    bosal("run", "go", "--mode", "full")
    (project.user / "a").unlink()

    text = written(project, bosal)

    assert list(yaml.safe_load(text)["results"]) == ["memory"]
    for remark in ("write `~/a`", "shell `ls`, since it was denied", "a Stop hook sent back", '"output": "noted"'):
        assert remark in " ".join(text.replace("#", " ").split())
    assert not (project.user / "a").exists()
    assert bosal("test", "made.yaml").returncode == 0


def test_without_a_sandbox_commands_get_their_recorded_results(project, served, bosal):
    recording(project, served, does("shell", command=f"echo made | tee {project.user}/a"), mode="full")
    (project.user / "a").unlink()

    scenario = yaml.safe_load(written(project, bosal))

    assert scenario["results"] == {"shell": ["made"]}
    assert not (project.user / "a").exists()


def test_a_file_is_replaced_only_when_asked(project, served, bosal):
    session = recording(project, served)
    path = project.write(f".bosal/tests/session-{session.id}.yaml", "mine")

    refused = bosal("test", "new", "--from", session.id)
    kept = path.read_text()
    forced = bosal("test", "new", "--from", session.id, "--force", "--json")

    assert (refused.returncode, kept) == (2, "mine")
    assert json.loads(forced.stdout) == {"file": f".bosal/tests/{path.name}", "passes": True, "remarks": []}
    assert yaml.safe_load(path.read_text())["replies"] == ["Done."]


def test_a_file_that_the_model_could_not_read_stays_out_of_the_scenario(project, served, bosal):
    confine(project, "landlock")
    project.write(".claude/settings.json", json.dumps({"permissions": {"deny": ["Read(./pay.txt)"]}}))
    project.write(".gitignore", "pay.txt\n.env\nplans.txt\nlocal.ini\n")
    for name in ("pay.txt", ".env", "plans.txt", "local.ini"):
        project.write(name, f"NOTE=private in {name}")
    reads = [call("read", path=name) for name in ("pay.txt", ".env", "plans.txt")]
    recording(project, served, Say(calls=reads), does("shell", command="cat .gitignore"), deny=["Read(./plans.txt)"])

    text = written(project, bosal)

    assert "private in" not in text
    assert bosal("test", "made.yaml").returncode == 0


def test_where_the_sandbox_lets_commands_online_none_is_run_again(project, served, bosal):
    confine(project, "landlock")
    project.write(".bosal/config.toml", "sandbox.network = true")
    recording(project, served, does("shell", command="echo published"))

    scenario = yaml.safe_load(written(project, bosal, "--trust"))

    assert scenario["results"]["shell"][0].startswith("published")
