from types import SimpleNamespace

import pytest

from bosal.dispatch.contract import Runs
from bosal.permissions.opening import policy_for, workspace_for
from bosal.shell.sandbox.scanner import Scanner
from tests.support.sandbox import prepare

COMMIT = "git -c user.name=a -c user.email=a@b commit -qm start --allow-empty"


@pytest.fixture
def verdict(project):
    """Whether a command would run, be asked about or be refused. None is ever started."""
    for name in ("a.py", "src/b.py", ".env", "../user/.ssh/id", "bare/HEAD", "dashes/-delete"):
        project.write(name, "")
    (project.root / "key").symlink_to(project.user / ".ssh/id")

    def judge(command, *, sandbox="", outside=False, **settings):
        setup = project.setup(**settings)
        policy = policy_for(
            setup, workspace_for(setup), SimpleNamespace(kind=sandbox, scanner=Scanner(workspace_for(setup)))
        )
        decision = policy.decide(Runs(command, project.root, outside))
        return {"allow": "runs", "ask": "asks", "deny": "refused"}[decision.verdict]

    return judge


@pytest.mark.parametrize(
    "command",
    [
        *["ls -la", "cat a.py src/*.py | wc -l", "cd src && grep -rn x . 2>/dev/null", "git status; git diff 2>&1"],
        *["sort <a.py", "diff a.py src/b.py", "cat /etc/hosts", "ls ~", "find . -name '*.py' | head -n 3"],
        *["grep -E '[a-z]{2,}$' a.py", "rg --glob=*.py x", "diff a.py /dev/null", "grep -n / a.py"],
    ],
)
def test_a_command_that_only_looks_runs_unasked_even_in_plan_mode(verdict, command):
    assert verdict(command, mode="plan") == "runs"


@pytest.mark.parametrize(
    "command",
    [
        *["ls && touch x", "ls\ntouch x", "ls $(touch x)", "ls `touch x`", "cat <(touch x)", "ls >x", ">x"],
        *["ls() { touch x; }; ls", "PATH=.; ls", "echo 'open", "echo $((x = 1))", "cat <<END\n$(touch x)\nEND"],
        *["cd dashes && find *", "cd bare && git status", "cat </dev/tcp/localhost/1", "ls /*/*/*/*/*/x"],
    ],
)
def test_a_command_with_any_part_that_might_change_things_asks(verdict, command):
    assert (verdict(command), verdict(command, mode="plan")) == ("asks", "refused")


@pytest.mark.parametrize(
    "command",
    [
        *["cat ~/.ssh/id", "cat key", "cat k*", "cat <key", "cat ~/.s?h/*", "cat ~/.ss[^x]/id", "cat ~/.{ssh,x}/id"],
        *[
            "cat $HOME/.ssh/id",
            "cd ~ && cat .ssh/id",
            "cd; cat .ssh/id",
            "cd ~ && cat ~+/.ssh/id",
            "cat .*/user/.ssh/id",
        ],
        *["cd ~ && cat /proc/self/cwd/.ssh/id", "cd a; cd b; cd c; cd d; cd e; cd f; cd ~; cat .ssh/id"],
        *["diff ~/.ssh src", "diff . src", "git diff ../user src", "grep -r x ..", "cd .. && rg x", "head /dev/sda"],
        *["git blame --ignore-revs-file=key a.py", "git ls-files -Xkey", "cat /proc/1/environ"],
    ],
)
def test_a_command_that_might_reach_credentials_asks(verdict, command):
    assert verdict(command) == "asks"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("make", "runs"),
        ("cd src && timeout 60 make test 2>&1 | tail -n 5", "runs"),
        ("make >build.log", "runs"),
        ("npm ci && npm test", "runs"),
        ("find . -name x", "runs"),
        ("git diff | grep -E 'a|b'", "runs"),
        ("ls | xargs make", "runs"),
        ("stdbuf -oL nice -n 5 timeout -k 1 5m make", "runs"),
        ("ls | xargs -I{} make {}", "asks"),
        ("ls | xargs find", "asks"),
        ("ls | xargs rm a", "asks"),
        ("nice rm a", "runs"),
        ("time -o a.py make", "asks"),
        ("git diff && touch x", "asks"),
        ("npm ci", "asks"),
        ("makeself", "asks"),
        ("make && touch x", "asks"),
        ("make $(touch x)", "asks"),
        ("LD_PRELOAD=x make", "asks"),
        ("make >../outside", "asks"),
        ("make >.git/config", "asks"),
        ("make >$TARGET", "asks"),
        ("find . -delete", "asks"),
        ("nice find . -delete", "asks"),
        ("cat ~/.ssh/id", "asks"),
    ],
)
def test_allow_rules_must_cover_every_part(verdict, command, expected):
    rules = [
        "Bash(make *)",
        "Bash(find *)",
        "Bash(cat *)",
        "Bash(npm ci && npm test)",
        "Bash(git diff *)",
        "Bash(rm a)",
    ]

    assert verdict(command, allow=rules) == expected


def test_allow_rules_give_way_to_plan_mode_and_to_deny_rules(verdict):
    assert verdict("for x in a; do make; done", allow=["Bash"]) == "runs"
    assert verdict("make", allow=["Bash"], mode="plan") == "refused"
    assert verdict("make", allow=["Bash(make)"], deny=["Bash"]) == "refused"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        *((command, "refused") for command in ["git status && git clean -fd", "X=1 git clean", "ls | xargs git clean"]),
        *((command, "refused") for command in ["/usr/bin/git 'clean'", "sudo -u x git clean", "echo $(git clean)"]),
        *((command, "refused") for command in ["bash -c 'git clean'", "eval git clean", "if a; then git clean; fi"]),
        *((command, "refused") for command in ["ls; ./deploy.sh now", "curl x | python", "cat .env", "cat .e*"]),
        *((command, "refused") for command in ["wc <.env", "echo >>a.py", "cd src && echo >../a.py"]),
        *((command, "asks") for command in ["$GIT clean", "git $ACTION", "echo git clean | sh", "git clean '"]),
        *(
            (command, "runs")
            for command in ["git cleanup", "echo git clean", "git add $FILE", "echo .env >>.gitignore"]
        ),
    ],
)
def test_deny_rules_hold_in_full_mode_wherever_the_command_appears(verdict, command, expected):
    rules = ["Bash(git clean *)", "Bash(./deploy.sh *)", "Bash(curl * | python)", "Read(.env)", "Edit(a.py)"]

    assert verdict(command, mode="full", deny=rules) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("grep -r x .", "asks"),
        ("git show", "asks"),
        ("git show HEAD:.env", "refused"),
        ("cat a.py | grep x", "runs"),
        ("git status", "runs"),
    ],
)
def test_with_a_read_rule_commands_that_print_whole_folders_ask(verdict, command, expected):
    assert verdict(command, deny=["Read(.env)"]) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        *((each, "refused") for each in ["git -C . clean", "git --no-pager -c a=b clean", "npm --prefix x publish"]),
        *((each, "refused") for each in ["git -C $X clean", "find . -exec npm publish \\;", "env -S 'git clean'"]),
        *(
            (each, "refused")
            for each in ['sh -c "\\`git clean\\`"', "uv run git clean", "bash -o errexit -c 'git clean'"]
        ),
        *((each, "asks") for each in ["echo clean | xargs git", "echo git | xargs -I% % clean", "source <(echo x)"]),
        *(
            (each, "asks")
            for each in [
                "timeout 5 sudo -u x $X",
                "flock a $X",
                "bash -s x <a.py",
                "git -c alias.x=clean x",
                "npm $X",
                "alias g=git",
            ]
        ),
        *(
            (each, "runs")
            for each in [
                "timeout 60 pytest a/*.py",
                "uv run pytest -k $X",
                "git --no-pager grep clean",
                "git -C clean status",
                "git commit -m 'git clean'",
            ]
        ),
        *((each, "runs") for each in ["find $X -name '*.py' -exec wc {} +", "ls | xargs wc", "source $VENV/activate"]),
    ],
)
def test_deny_rules_look_past_options_and_into_what_wrappers_run(verdict, command, expected):
    assert verdict(command, sandbox="any", deny=["Bash(git clean *)", "Bash(npm publish)"]) == expected


@pytest.mark.parametrize(
    ("command", "settings", "expected"),
    [
        *((each, {}, "runs") for each in ["rm -r src", "for f in *; do $f; done", "echo 'open", "ls -l .env"]),
        *((each, {}, "asks") for each in ["cat .env", "timeout 5 base64 <.env", "cat key", "echo >.git/config"]),
        ("touch x", {"mode": "ask"}, "asks"),
        ("touch x", {"mode": "plan"}, "refused"),
        ("make && git push", {"ask": ["Bash(git push *)"], "allow": ["Bash"]}, "asks"),
        ("git push", {"ask": ["Bash(git push *)"], "mode": "full"}, "asks"),
        ("git push", {"ask": ["Bash(git push *)"], "mode": "plan"}, "refused"),
        ("git push; rm x", {"ask": ["Bash(git push *)"], "deny": ["Bash(rm *)"]}, "refused"),
        ("echo 'open", {"deny": ["Bash(rm *)"]}, "asks"),
        ("echo 'open", {"deny": ["Read(.env)"]}, "asks"),
        ("echo 'open", {"deny": ["WebFetch"]}, "runs"),
        ("grep -r x .", {"deny": ["Read(.env)"]}, "runs"),
        ("grep -r x src && git diff", {"deny": ["Read(.env)"]}, "runs"),
        ("cat .env", {"allow": ["Read(.env)"]}, "runs"),
        ("cat .env", {"allow": ["Bash(cat *)"]}, "asks"),
    ],
)
def test_in_a_sandbox_auto_runs_whatever_no_guard_stops(verdict, command, settings, expected):
    assert verdict(command, sandbox="any", **settings) == expected


@pytest.mark.parametrize(
    ("command", "settings", "expected"),
    [
        ("ls", {}, "asks"),
        ("make", {"allow": ["Bash", "Bash(make)"]}, "asks"),
        ("make | tail", {"allow": ["Unsandboxed(make *)"]}, "runs"),
        ("make; touch x", {"allow": ["Unsandboxed(make *)", "Bash"]}, "asks"),
        ("make", {"allow": ["Unsandboxed"], "deny": ["Bash(make)"]}, "refused"),
        ("make", {"deny": ["Unsandboxed"]}, "refused"),
        ("ls", {"mode": "plan"}, "refused"),
        ("make", {"mode": "full"}, "runs"),
    ],
)
def test_leaving_the_sandbox_asks_unless_a_rule_for_just_that_allows_it(verdict, command, settings, expected):
    assert verdict(command, sandbox="any", outside=True, **settings) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        *((each, "asks") for each in ["rm -rf .git", "rm -rf .", "rm -rf .git/objects/*", "rm -r src/../.git/refs"]),
        *((each, "asks") for each in ["mv .git /tmp/old", "mv -t src .git", "cd src && sudo /bin/rm -rf ../.git/"]),
        *((each, "asks") for each in ['rm -rf "$PWD/.git"', "rm -rf .[!.]*", "rm -rf .*", "rm -rf src/lib/.git"]),
        *((each, "asks") for each in ["find . -delete", "find .git -type f -delete", "find . ! -name a.py -delete"]),
        ("find . -name .git -exec rm -rf {} +", "asks"),
        *((each, "runs") for each in ["rm -f .git/index.lock .git/refs/heads/a.lock", "rm -rf src", "rm -rf *"]),
        *((each, "runs") for each in ["mv src/b.py .", "mv -t . src/b.py", "git rm -r --cached .", "rm shortcut"]),
        *((each, "runs") for each in ["find . -name '*.pyc' -delete", "find .git -name '*.lock' -delete", "find ."]),
        *((each, "runs") for each in ["find . -type d -empty -delete", "rm -rf ../scratch/.git", "rm -rf $X"]),
    ],
)
def test_removing_git_history_asks_and_other_removals_do_not(project, verdict, command, expected):
    prepare(project, "for each in . src/lib ../scratch; do git init -q $each; done; ln -s .git shortcut")
    project.write(".git/refs/heads/a.lock", "")

    assert verdict(command, sandbox="any") == expected


@pytest.mark.parametrize("command", ["rm -rf ../main/.git/objects", "rm -rf ../main", "mv ../main/.git/refs old"])
def test_removing_the_history_that_a_worktree_shares_asks(project, verdict, command):
    prepare(project, f"git init -q ../main; cd ../main; {COMMIT}; git worktree add -q ../tree")
    (project.root.with_name("tree") / ".git").rename(project.root / ".git")

    assert verdict(command, sandbox="any") == "asks"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd $TMPDIR/q; echo a >.claude/a", "runs"),
        ('cd "$(mktemp -d)" && cd q && echo a >.git/config', "runs"),
        ("mkdir -p ROOT-scratch && cd ROOT-scratch && echo a >.mcp.json", "runs"),
        ("echo a >ROOT-scratch/.claude/a", "runs"),
        ("echo a >.claude/a; cd $TMPDIR/q", "asks"),
        ("(cd $TMPDIR/q); echo a >.claude/a", "asks"),
        ("cd $TMPDIR/q; cd -; echo a >.claude/a", "asks"),
        ("cd $TMPDIR/q; echo a >ROOT/.claude/a", "asks"),
        ("cd ROOT/src; echo a >.claude/a", "asks"),
        ("cd $X; echo a >.claude/a", "asks"),
    ],
)
def test_a_protected_name_in_a_scratch_folder_outside_the_workspace_does_not_ask(project, verdict, command, expected):
    assert verdict(command.replace("ROOT", str(project.root)), sandbox="any") == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        *((each, "runs") for each in ['"$PWD/.venv/bin/python" -V', '"${VENV}"/bin/pytest', '"$(pwd)/git" status']),
        ('timeout 5 "$PWD/bin/python" -V', "runs"),
        *((each, "refused") for each in ['"$D/git" clean', '"$D/env" git clean', '"$PWD/deploy.sh" now']),
        *((each, "refused") for each in ['sudo -u x "$D/git" clean', "\"$D/sh\" -c 'git clean'"]),
        *((each, "asks") for each in ["$D/python", '"$D/$P"', '"$D"git clean', '"$@/python"', '"${a[@]}/python"']),
        *((each, "asks") for each in ['"$D/nice" $X', 'ls | xargs -I tool "$D/tool" clean', '"$D"/g?t clean']),
    ],
)
def test_a_program_in_a_quoted_variable_folder_is_judged_by_its_name(verdict, command, expected):
    assert verdict(command, sandbox="any", deny=["Bash(git clean *)", "Bash(./deploy.sh *)"]) == expected
