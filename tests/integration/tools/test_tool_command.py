import json

import pytest


def test_the_tools_are_listed_with_the_arguments_of_the_public_contract(project):
    rows = [" ".join(row.split()) for row in project.cli("tool").stdout.splitlines()]

    assert {
        "read path [offset] [limit]",
        "edit path old_string new_string [replace_all]",
        "write path content",
        "shell command [timeout] [background] [tty] [outside_sandbox]",
        "grep pattern [path] [glob] [context]",
        "find pattern [path]",
    } <= set(rows)


@pytest.mark.parametrize(
    ("arguments", "stdin"),
    [
        (["path=a=b", "offset=2"], None),
        (['{"path": "a=b", "offset": 2}'], None),
        (["-"], '{"path": "a=b", "offset": 2}'),
    ],
)
def test_arguments_come_as_pairs_as_json_or_on_stdin(project, arguments, stdin):
    project.write("a=b", "one\ntwo\n")

    done = project.cli("tool", "read", *arguments, stdin=stdin)

    assert (done.returncode, done.stdout, done.stderr) == (0, "2\ttwo\n", "")


def test_write_replaces_a_file_and_shows_the_diff_and_the_stages(project):
    project.write("a", "old\n")

    done = project.cli("tool", "write", "path=a", "content=new\n", "--debug")

    assert done.stdout == "Changed a (+1 -1).\n@@ -1,1 +1,1 @@\n-old\n+new\n"
    stages = [row.split()[0] for row in done.stderr.splitlines()]
    assert stages == ["budget", "hooks", "permission", "cache", "run", "effects", "log"]


def test_a_call_that_would_ask_needs_yes(project):
    refused = project.cli("tool", "shell", "command=echo x >>a", "--json")
    approved = project.cli("tool", "shell", "command=echo x >>a", "--yes")

    assert (refused.returncode, json.loads(refused.stdout)["status"]) == (1, "denied")
    assert "Add --yes" in refused.stderr
    assert (approved.returncode, project.read("a")) == (0, b"x\n")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["raed"], "Did you mean read?"),
        (["read", "a"], "is not KEY=VALUE"),
        (["read", "{"], "not one JSON object"),
        (["read", "path=a", "--deny", "Raed(a)"], "is not a rule"),
    ],
)
def test_wrong_usage_is_one_line_and_status_2(project, arguments, advice):
    done = project.cli("tool", *arguments)

    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert advice in done.stderr


def test_a_setting_that_is_not_understood_is_pointed_out(project):
    project.configure("zzzz = 1")

    done = project.cli("tool", "find", "pattern=*")

    assert done.returncode == 0
    assert "zzzz is not a setting" in done.stderr


def test_gitignore_holds_in_an_ascii_locale(project):
    project.environ |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    project.write(".gitignore", "你好.txt")
    project.write("你好.txt", "")

    assert project.cli("tool", "find", "pattern=*").stdout == ".gitignore\n"
