import pytest

from bosal.dispatch.contract import Runs


@pytest.fixture
def verdict(project):
    """Whether a command would run, be asked about or be refused. None is ever started."""
    for name in ("a.py", "src/b.py", ".env", "../user/.ssh/id", "bare/HEAD", "dashes/-delete"):
        project.write(name, "")
    (project.root / "key").symlink_to(project.user / ".ssh/id")

    async def judge(command, **settings):
        async with project.tools(**settings) as tools:
            decision = tools.toolbox.policy.decide(Runs(command, project.root))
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
async def test_a_command_that_only_looks_runs_unasked_even_in_plan_mode(verdict, command):
    assert await verdict(command, mode="plan") == "runs"


@pytest.mark.parametrize(
    "command",
    [
        *["ls && touch x", "ls\ntouch x", "ls $(touch x)", "ls `touch x`", "cat <(touch x)", "ls >x", ">x"],
        *["ls() { touch x; }; ls", "PATH=.; ls", "echo 'open", "echo $((x = 1))", "cat <<END\n$(touch x)\nEND"],
        *["cd dashes && find *", "cd bare && git status", "cat </dev/tcp/localhost/1", "ls /*/*/*/*/*/x"],
    ],
)
async def test_a_command_with_any_part_that_might_change_things_asks(verdict, command):
    assert (await verdict(command), await verdict(command, mode="plan")) == ("asks", "refused")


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
async def test_a_command_that_might_reach_credentials_asks(verdict, command):
    assert await verdict(command) == "asks"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("make", "runs"),
        ("cd src && timeout 60 make test 2>&1 | tail -n 5", "runs"),
        ("make >build.log", "runs"),
        ("npm ci && npm test", "runs"),
        ("find . -name x", "runs"),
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
async def test_allow_rules_must_cover_every_part(verdict, command, expected):
    rules = ["Bash(make *)", "Bash(find *)", "Bash(cat *)", "Bash(npm ci && npm test)"]

    assert await verdict(command, allow=rules) == expected


async def test_allow_rules_give_way_to_plan_mode_and_to_deny_rules(verdict):
    assert await verdict("for x in a; do make; done", allow=["Bash"]) == "runs"
    assert await verdict("make", allow=["Bash"], mode="plan") == "refused"
    assert await verdict("make", allow=["Bash(make)"], deny=["Bash"]) == "refused"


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
async def test_deny_rules_hold_in_full_mode_wherever_the_command_appears(verdict, command, expected):
    rules = ["Bash(git clean *)", "Bash(./deploy.sh *)", "Bash(curl * | python)", "Read(.env)", "Edit(a.py)"]

    assert await verdict(command, mode="full", deny=rules) == expected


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
async def test_with_a_read_rule_commands_that_print_whole_folders_ask(verdict, command, expected):
    assert await verdict(command, deny=["Read(.env)"]) == expected
