from pathlib import Path

import pytest

from bosal.config.rules import Rule
from bosal.core.errors import UsageError


@pytest.mark.parametrize(
    ("rule", "command", "expected"),
    [
        ("Bash", "anything at all", True),
        ("shell(*)", "anything", True),
        ("Bash(make test)", "make test", True),
        ("Bash(make test)", "make test more", False),
        ("Bash(ls *)", "ls", True),
        ("Bash(ls:*)", "ls -l a", True),
        ("Bash(ls *)", "lsof", False),
        ("Bash(ls*)", "lsof", True),
        ("Bash(git * main)", "git push origin main", True),
        ("Bash(git  commit -m 'a b')", "git commit -m a b", True),
        ("Bash(ls [a]?)", "ls ab", False),
        ("Bash(ls [a]?)", "ls [a]?", True),
        ("Edit", "ls", False),
    ],
)
def test_a_command_rule_matches_whole_words(rule, command, expected):
    assert Rule.parse(rule, "deny").covers_command(command.split()) == expected


@pytest.mark.parametrize(
    ("rule", "argv", "expected"),
    [
        ("Bash(rm 'a b')", ["rm", "a b"], True),
        ("Bash(rm 'a b')", ["rm", "a", "b"], False),
        ("Bash(rm '\\*')", ["rm", "*"], True),
        ("Bash(rm '\\*')", ["rm", "a"], False),
        ("Bash(a | b)", ["a", "|", "b"], False),
    ],
)
def test_an_allow_rule_with_no_wildcard_names_one_command(rule, argv, expected):
    assert Rule.parse(rule).covers_command(argv) == expected


@pytest.mark.parametrize(
    "rule", ["WebFetch(domain:example.com)", "mcp__my-db__*", "mcp__db", "Task", "BashOutput", "Teleport(x)"]
)
def test_a_rule_for_a_tool_that_bosal_lacks_matches_nothing(rule):
    parsed = Rule.parse(rule, "deny")

    assert not parsed.covers_command(["x"])
    assert not parsed.covers_path("read", Path("/x"), Path("/"))


@pytest.mark.parametrize(
    ("rule", "path", "expected"),
    [
        ("Read", "/anywhere", True),
        ("Read(.env)", "/code/app/deep/.env", True),
        ("Read(./.env)", "/code/app/.env", True),
        ("Read(./.env)", "/code/app/deep/.env", False),
        ("Read(./.env)", "/code/app/deep/../.env", True),
        ("Grep(secrets/)", "/code/app/secrets/deep/key", True),
        ("Read(/docs/**)", "/code/app/docs/a.md", True),
        ("Read(/docs/**)", "/docs/a.md", False),
        ("Read(//etc/**)", "/etc/hosts", True),
        ("Read(~/notes/**)", "/people/ann/notes/a", True),
        ("Read(../other/**)", "/code/other/a", True),
        ("Read(../../other/**)", "/other/a", True),
        ("Read(../other/**)", "/code/app/other/a", False),
        ("Read(.)", "/code/app/a", True),
        ("Edit(.env)", "/code/app/.env", False),
    ],
)
def test_a_path_rule_matches_as_gitignore_does(rule, path, expected, monkeypatch):
    monkeypatch.setenv("HOME", "/people/ann")

    assert Rule.parse(rule).covers_path("read", Path(path), Path("/code/app")) == expected


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        ("Bsh(ls)", "Did you mean bash?"),
        ("Raed(.env)", "Did you mean read?"),
        ("rm", "Write one such as"),
        ("git push", "Write one such as"),
        ("Bash(ls", "Write one such as"),
        *((rule, "would match nothing") for rule in ["Bash()", "Read(!a)", "Read(#a)", "Edit(a\\)"]),
    ],
)
def test_a_rule_that_could_never_apply_is_rejected(rule, advice):
    with pytest.raises(UsageError) as raised:
        Rule.parse(rule)

    assert advice in str(raised.value)
