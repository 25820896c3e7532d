import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bosal.shell.parsing import parse
from bosal.shell.programs import everything_run, only_reads, reads_folders


def only(source):
    (command,) = parse(source).commands
    return command


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("git diff | grep -E 'a|b'", ["git diff", "grep -E a|b"]),
        ("a && b || c; d & e\nf |& g", list("abcdefg")),
        ("(a; { b; }) # c", ["a", "b"]),
        ('a "$(b)" <(c) `d`', ['a "$(b)" <(c) `d`', "b", "c", "d"]),
        ("g\\it 'cl'\"ean\" a\\ b", ["git clean a b"]),
        ("find . >/dev/null -delete", ["find . -delete"]),
        ("a | find . 2>&1 -delete", ["a", "find . -delete"]),
        ("a \\\n  b", ["a b"]),
        ("cat <<'END'\n$(rm x)\nEND", ["cat"]),
        ("for f in x; do rm y; done", ["rm y"]),
    ],
)
def test_a_line_is_split_into_the_commands_that_bash_would_run(source, expected):
    assert [" ".join(command.argv) for command in parse(source).commands] == expected


@given(st.lists(st.text("ab -$`'\"|;&*{},()<>#~é", min_size=1, max_size=6), max_size=4))
def test_quoted_words_come_back_as_they_went_in(words):
    command = only(shlex.join(["echo", *words]))

    assert command.argv == ["echo", *words]
    assert all(word.literal and not word.glob for word in command.words)


def test_redirects_are_sorted_into_reads_and_writes():
    script = parse("a <in >out 2>>log 2>&1 >/dev/null &>both")

    assert [word.text for word in script.reads] == ["in"]
    assert [word.text for word in script.writes] == ["out", "log", "both"]


@pytest.mark.parametrize(
    "word", ["$X", '"$X"', "{a,b}", "x{1..3}", "{{a},b}", "[^a]", "~+/x", ".*/x", "$'\\x41'", "$(a)"]
)
def test_a_word_that_bash_would_expand_is_not_literal(word):
    assert not parse(f"cat {word}").commands[0].words[1].literal


@pytest.mark.parametrize(
    "source",
    [
        "echo 'open",
        "if x; then",
        "l\\\ns",
        "ls\rrm x",
        "cat <<END\n`rm x`\nEND",
        "echo ${x:-`rm y`}",
        "echo ==\nrm x",
        "a|b|c\nrm x >y",
        "0<y rm x",
        "echo == a|X=1 >y rm x",
        "( echo == a|rm x )",
        '[ a || sh -c "rm x" ]',
        'echo "$( ! case a in a) rm x;; esac )"',
        "rm {y}>z x",
        "rm >&- x",
        "'r'\\m x",
        "a && " * 5000 + "a",
    ],
    ids=lambda source: source[:20],
)
def test_what_cannot_be_read_with_certainty_is_not_parsed(source):
    assert parse(source) is None


@pytest.mark.parametrize("source", ["$X a", "r? x", "echo x | sh", 'eval "$X"', "sh -c 'echo \"'", "sudo" + " a" * 200])
def test_a_program_that_is_only_known_at_run_time_is_reported_as_unknown(source):
    assert None in everything_run(parse(source))


@pytest.mark.parametrize(
    "source",
    [
        *["ls -la src", "cat a *.py", "head -n 5 a", "wc -l a", "grep -rn x .", "rg -n x", "sort -u a", "diff -u a b"],
        *["find . -name '*.py' -type f", "sed -n 1,20p a", "git status", "git --no-pager log --oneline -5"],
        *["git diff HEAD~1 -- src", "git branch -a", "git show HEAD@{1}", "git log -SOld"],
    ],
)
def test_commands_that_only_look(source):
    assert only_reads(only(source))


@pytest.mark.parametrize(
    "source",
    [
        *["rm a", "./ls", "PATH=. ls", "cat $X", "env", "python -V", "tee a", "sed -i s/a/b/ f", "sed -n 1p -i f"],
        *["sed -n '1w out' f", "find . -delete", "find . -exec rm {} +", "find . -fprint out", "sort -uo out a"],
        *["sort --out=x a", "sort --compress-program=x a", "rg --pre=x a", "grep -R x .", "tree -o out", "git"],
        *["git branch -D x", "git tag v1", "git -c core.pager=x log", "git diff --output=x", "git diff --no-index a b"],
        *["git stash", "git remote add a b", "wc --files0-from=list"],
    ],
)
def test_commands_that_can_do_more_than_look(source):
    assert not only_reads(only(source))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        *((source, True) for source in ["grep -nr x", "grep --recursive x", "grep -d recurse x", "rg x", "git diff"]),
        *((source, False) for source in ["grep -n x a", "ls -R", "git status"]),
    ],
)
def test_commands_that_print_files_which_they_do_not_name(source, expected):
    assert reads_folders(only(source)) == expected
