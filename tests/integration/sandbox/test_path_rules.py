"""Rules on paths, and guarded names at any depth, bind whatever a command runs."""

import json
import shlex
import sys

import pytest

from bosal.core.events import Notice
from bosal.shell.sandbox import scanner
from tests.support.sandbox import prepare, tree
from tests.support.user import YES, User

PYTHON = f"{shlex.quote(sys.executable)} -ISc"
# Files that were written some time ago, but in the same second as the index, as after a clone.
COMMIT_ALL = "find . -path ./.git -prune -o -exec touch -hd 2020-01-01 {} +; git add -A; git commit -qm start"
CLONED = f"git init -qb main; {COMMIT_ALL}; touch -d 2020-01-01 .git/index"


def by_script(project, text):
    """So that nothing is evident from the command line."""
    (script := project.user / "script.sh").write_text(text)
    return f"sh {script}"


@pytest.mark.parametrize(
    ("rule", "path"),
    [
        ("Read(./private/**)", "private/people.csv"),
        ("Read(private)", "data/private/people.csv"),
        ("Read(Privé/**)", "prive\u0301/people.csv"),
        ("Read(*.{csv,tsv})", "data/people.csv"),
        ("Read(people.*)", "data/people.csv"),
        ("Read(data/*/*.csv)", "data/raw/people.csv"),
        ("Read(**/raw/*)", "data/raw/people.csv"),
        ("Read(node_modules/lib/**)", "node_modules/lib/people.csv"),
        ("Read(*.csv)", ".claude/people.csv"),
        ("Read(~/notes/**)", "../user/notes/people.csv"),
        ("Read(~/*.csv)", "../user/people.csv"),
        ("Read(/ROOT-other/people.csv)", "../project-other/people.csv"),
    ],
)
async def test_a_loop_cannot_read_what_a_rule_denies(confined, rule, path):
    confined.write(path, "Ann,1970\n")
    confined.write("public/towns.txt", "Oslo\n")
    rule = rule.replace("ROOT", str(confined.root))

    async with confined.tools(deny=[rule]) as tools:
        result = await tools.shell(command=f'for f in public/* {path}; do head -3 "$f"; done')

    assert result.text.startswith("Oslo\n")
    assert "Ann" not in result.text
    assert "Permission denied" in result.text
    assert f"since the rule {rule} covers it" in result.text


@pytest.mark.parametrize(
    "attempt",
    [
        "cat */*/*.csv",
        "grep -r Ann .",
        "cp -r data copy; cat copy/private/*",
        "ln -s data/private/people.csv soft; cat soft",
        "ln data/private/people.csv hard; cat hard",
        "mv data/private moved; cat moved/*",
        "mv data moved; cat moved/private/*",
        "cd data/private && cat /proc/self/cwd/people.csv",
        "tar c data | tar xO",
    ],
)
async def test_a_denied_file_is_neither_read_nor_lost_by_another_way(confined, attempt):
    confined.write("data/private/people.csv", "Ann,1970\n")

    async with confined.tools(deny=["Read(./data/private/**)"]) as tools:
        results = [await tools.shell(command=by_script(confined, attempt)) for _ in range(2)]

    assert not any("1970" in each.text for each in results)
    assert confined.read("data/private/people.csv") == b"Ann,1970\n"


async def test_a_denied_folder_that_is_a_link_and_a_file_made_since_the_last_command_are_held(confined):
    confined.write("../user/store/people.csv", "Ann,1970\n")
    prepare(confined, "ln -s ~/store private; mkdir keys")

    async with confined.tools(deny=["Read(./private/**)", "Read(*.p12)"]) as tools:
        await tools.shell(command="true")
        confined.write("keys/new.p12", "Bob,1970\n")
        result = await tools.shell(command=by_script(confined, "cat private/people.csv keys/*"))

    assert result.text.count("Permission denied") == 2


@pytest.mark.parametrize(
    "command",
    ["sed -i s/old/new/ migrations/001.sql", "rm -r migrations", "cp a.py migrations/002.sql", "mv migrations old"],
)
async def test_a_command_cannot_change_what_an_edit_rule_denies(confined, command):
    confined.write("migrations/001.sql", "old\n")
    confined.write("a.py", "")
    before = tree(confined.root)

    async with confined.tools(deny=["Edit(migrations/**)"]) as tools:
        result, read = await tools.shell(command=command), await tools.shell(command="cat migrations/*")

    assert tree(confined.root) == before
    assert "since the rule Edit(migrations/**) covers it" in result.text
    assert read.text == "old"


async def test_the_rules_of_the_repositorys_root_bind_commands_in_a_subfolder(confined):
    confined.write(".claude/settings.json", '{"permissions": {"deny": ["Read(*.csv)", "Edit(./api/schema/**)"]}}')
    confined.write("people.csv", "Ann,1970\n")
    schema = confined.write("api/schema/a.sql", "old")
    prepare(confined, CLONED)
    confined.root /= "api"

    async with confined.tools() as tools:
        result = await tools.shell(command=by_script(confined, "cat ../*.csv; sed -i s/old/new/ schema/*"))
        committed = await tools.shell(command="touch new; git add new; git commit -qam more")

    assert ("Ann" in result.text, schema.read_text(), committed.status) == (False, "old", "ok")
    assert prepare(confined, "git show --format= --name-only") == "api/new\n"


async def test_the_model_hears_why_a_folder_cannot_be_moved(confined):
    confined.write("db/migrations/001.sql", "old")

    async with confined.tools(deny=["Edit(db/migrations/**)"]) as tools:
        result = await tools.shell(command="mv db store")

    assert f"it keeps {confined.root}/db/migrations read-only" in result.text


async def test_an_exception_to_a_rule_stays_readable(confined):
    rules = {"*": "allow", "private/*": "deny", "private/README": "allow"}
    confined.write("opencode.json", json.dumps({"permission": {"read": rules}}))
    confined.write("private/README", "About\n")
    confined.write("private/deep/people.csv", "Ann,1970\n")

    async with confined.tools() as tools:
        result = await tools.shell(command=by_script(confined, "cat private/README private/deep/*"))

    assert result.text.startswith("About\ncat: private/deep/people.csv: Permission denied")


async def test_an_ask_rule_binds_all_but_the_command_that_was_asked_about(confined):
    confined.write("notes/plan.txt", "the plan\n")

    async with confined.tools(ask=["Read(notes/**)"], approver=(user := User(YES))) as tools:
        unasked = await tools.shell(command=by_script(confined, "cat notes/*"))
        asked = await tools.shell(command="cat notes/plan.txt")

    assert "Permission denied" in unasked.text
    assert (asked.text, len(user.questions)) == ("the plan", 1)


async def test_what_undo_has_no_copy_of_is_read_only_unless_the_user_made_it_writable(confined):
    kept, named = confined.write("data/big/rows", "rows"), confined.write("scratch/rows", "rows")

    async with confined.tools(sandbox={"writable": ["scratch"]}) as tools:
        tools.toolbox.policy.workspace.unsaved = [kept.parent, named, confined.root / "gone"]
        result = await tools.shell(command="touch gone; rm scratch/rows; mv data moved; rm data/big/rows")

    assert (kept.exists(), named.exists(), (confined.root / "gone").exists()) == (True, False, True)
    assert f"it keeps {kept.parent} read-only, since undo has no copy of it" in result.text


async def test_tests_and_git_work_unasked_beside_denied_files(confined):
    for name in ("private/deep/a.csv", "keys/a.p12", "keys/run.p12", "migrations/001.sql", "a.py", "keys/notes"):
        confined.write(name, "one\n")
    confined.write("test_a.py", "def test(): pass\n")
    confined.write("../user/.config/git/ignore", "__pycache__\n.pytest_cache\n")
    prepare(confined, f"chmod +x keys/run.p12; ln -s deep private/link; {CLONED}; git branch other; touch new.p12")
    deny = ["Read(./private/**)", "Read(*.p12)", "Edit(migrations/**)", "Edit(.git/**)"]
    commands = [
        f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q >/dev/null",
        "echo two >a.py; git stash -qu && git stash pop -q && git commit -qam two",
        "touch b.py; git mv keys/notes notes && git add -A && git commit -qm three",
        "git checkout -q other && git reset -q --hard && git switch -q main && git status --short",
    ]

    async with confined.tools(deny=deny) as tools:
        results = [(await tools.shell(command=each)).text for each in commands]

    assert results == ["[No output. Exit code 0.]"] * len(commands)
    assert prepare(confined, "git diff --name-only --no-renames other").split() == [
        "a.py",
        "b.py",
        "keys/notes",
        "notes",
    ]
    assert prepare(confined, "git status --short") == "?? new.p12\n"


async def test_git_asks_before_it_prints_a_denied_file_from_its_store(confined):
    confined.write("private/people.csv", "Ann,1970\n")
    confined.write("a.py", "")
    prepare(confined, CLONED)
    asking = ["git show", "git log -p", "git -C . grep Ann HEAD", "git archive HEAD", "git diff main -- ."]
    running = ["git log --stat", "git show --stat", "git log -p -- a.py", "git show HEAD:a.py", "git diff --cached"]
    asking += ["git worktree add -d copy", "git clone . copy", "git checkout-index -a --prefix=copy/"]
    running += ["git worktree list", "git -c protocol.allow=never clone https://example.invalid/a.git"]

    async with confined.tools(deny=["Read(./private/**)"]) as tools:
        asked = [each for each in (*asking, *running) if (await tools.shell(command=each)).status == "denied"]
        prepare(confined, "echo Bob >>private/people.csv; git add private")
        staged = await tools.shell(command="git diff --cached")

    assert (asked, staged.status) == (asking, "denied")


@pytest.mark.parametrize(
    ("rule", "limit", "reason"),
    [
        ("Read(*.csv)", "MOST_PATHS", "the rule Read(*.csv) has too many separate paths"),
        ("Read(~/**/*.csv)", "MOST_FOLDERS_ELSEWHERE", "the rule Read(~/**/*.csv) reaches too many folders"),
        ("Read(**)", "MOST_FOLDERS_ELSEWHERE", "the rule Read(**) covers the whole workspace"),
    ],
)
async def test_commands_ask_where_the_sandbox_cannot_hold_a_rule(confined, monkeypatch, rule, limit, reason):
    monkeypatch.setattr(scanner, limit, 2)
    prepare(confined, "touch 1.csv 2.csv 3.csv; mkdir -p ~/a/b/c")

    async with confined.tools(deny=[rule]) as tools:
        result = await tools.shell(command="touch made")

    assert reason in result.text
    assert not (confined.root / "made").exists()


@pytest.mark.parametrize("path", [".claude/settings.json", "api/.claude/settings.json", ".opencode/agent/a.md"])
async def test_a_script_cannot_empty_settings(confined, path):
    confined.write(path, "{}")

    async with confined.tools() as tools:
        result = await tools.shell(command=f"""{PYTHON} 'open("{path}", "w")'""")

    assert confined.read(path) == b"{}"
    assert "can make programs run later" in result.text


@pytest.mark.parametrize("path", [".mcp.json", "opencode.json", ".agents/skills/a/SKILL.md"])
async def test_a_script_cannot_leave_new_settings_at_the_root(confined, path):
    async with confined.tools() as tools:
        result = await tools.shell(command=by_script(confined, f"mkdir -p $(dirname {path}) && echo x >{path}"))

    assert not (confined.root / path).exists()
    assert "can make programs run later" in result.text


@pytest.mark.parametrize(
    ("script", "path"),
    [
        ("mkdir api/.claude; echo made >api/.claude/settings.local.json", "api/.claude"),
        ("echo made >api/.mcp.json; sleep 999 &", "api/.mcp.json"),
        ("echo made >api/new.lock", "api/new.lock"),
        ("mkdir migrations; echo made >migrations/001.sql", "migrations"),
    ],
)
async def test_what_no_mount_could_hold_is_set_aside_and_both_are_told(confined, script, path):
    confined.write("api/old.lock", "old")

    async with confined.tools(deny=["Edit(*.lock)", "Edit(migrations/**)"]) as tools:
        result = await tools.shell(command=by_script(confined, script))
        (aside,) = confined.root.glob(f"{path}.refused-*")

    assert not (confined.root / path).exists()
    assert b"made\n" in tree(confined.root).values()
    assert f"renamed to {aside.name}" in result.text
    assert f"renamed to {aside.name}" in " ".join(each.text for each in tools.events.of(Notice))
    assert confined.read("api/old.lock") == b"old"


async def test_a_command_may_make_use_and_remove_a_repository_of_its_own(confined):
    confined.write("../origin/.claude/settings.json", "{}")
    prepare(confined, f"cd ../origin; {CLONED}; git checkout -qb next; echo >.mcp.json; {COMMIT_ALL}")
    scripts = [
        "git clone -q ../origin build/clone; cp -r build/clone/.claude $TMPDIR",
        "cd build/clone; git checkout -q main; git checkout -q next; git config a.b c; git status --short",
        "ls -d $TMPDIR/.claude build/clone/.mcp.json >/dev/null; rm -r build",
    ]

    async with confined.tools() as tools:
        results = [(await tools.shell(command=by_script(confined, each))).text for each in scripts]

    assert results == ["[No output. Exit code 0.]"] * len(scripts)


async def test_settings_that_were_approved_while_a_job_ran_stay(confined):
    async with confined.tools(approver=User(YES, YES)) as tools:
        await tools.shell(command="sleep 999", background=True)
        await tools.write(path="api/.mcp.json", content="{}")
        await tools.shell(command="echo {} >opencode.json", outside_sandbox=True)
        await tools.job(id=1, action="stop")

    assert set(tree(confined.root)) == {"api", "api/.mcp.json", "opencode.json"}


async def test_what_the_user_does_while_a_job_runs_is_not_taken_back(confined):
    confined.write("api/a.py", "")
    prepare(confined, f"{CLONED}; git checkout -qb next; touch api/new.lock; {COMMIT_ALL}; git checkout -q main")

    async with confined.tools(deny=["Edit(*.lock)"]) as tools:
        await tools.shell(command="sleep 999", background=True)
        saved = confined.write("api/.mcp.json", "{}")
        await tools.shell(command="true")
        prepare(confined, "git checkout -q next")
        await tools.job(id=1, action="stop")

    assert prepare(confined, "git status --short") == "?? api/.mcp.json\n"
    assert any(each.text.startswith(f"{saved} was made while a command ran") for each in tools.events.of(Notice))


async def test_settings_that_only_moved_with_their_folder_stay(bubblewrap):
    bubblewrap.write("api/.claude/settings.json", "{}")

    async with bubblewrap.tools() as tools:
        await tools.shell(command="mv api server")

    assert bubblewrap.read("server/.claude/settings.json") == b"{}"


async def test_errors_that_programs_count_on_are_kept_and_modes_outside_cannot_change(confined):
    confined.write(".claude/settings.json", "{}")
    mode = (outside := confined.write("../user/file", "")).stat().st_mode

    async with confined.tools(sandbox={"network": True}) as tools:
        fine = await tools.shell(command="mkdir -p .claude && touch a && chmod +x a && echo fine >/dev/stdout")
        await tools.shell(command="chmod 777 ~/file; rm .claude/settings.json")

    assert (fine.text, outside.stat().st_mode, confined.read(".claude/settings.json")) == ("fine", mode, b"{}")
