import pytest

from bosal.skills.template import Filler, pieces

TYPED = """one "two words" it's"""


def filler(typed=TYPED, first=0):
    return Filler(typed, first, ["issue", "title"], {"CLAUDE_SKILL_DIR": "/my skills"})


@pytest.mark.parametrize(
    ("first", "template", "expected"),
    [
        (0, "$ARGUMENTS", TYPED),
        (0, "$0|$1|$ARGUMENTS[2]|$7|$@", "one|two words|it's|$7|$@"),
        (1, "$0|$1|${2}|$7|$@", f"$0|one|two words||{TYPED}"),
        (1, "${@:2}|${@:1:2}", "two words it's|one two words"),
        (0, "$title ${issue} $issues $HOME ${CLAUDE_SKILL_DIR}/x", "two words one $issues $HOME /my skills/x"),
        (1, "$1.50 or $1,000 or $1k", "$1.50 or $1,000 or $1k"),
    ],
)
def test_placeholders_are_filled_by_the_folders_convention(first, template, expected):
    assert filler(first=first).prose(template) == expected


def test_an_argument_is_never_a_placeholder():
    assert filler("$1 $ARGUMENTS").prose("$0 then $1") == "$1 then $ARGUMENTS"


@pytest.mark.parametrize(
    ("body", "commands"),
    [
        ("Status: !`git status` and (!`date`)", ["git status", "date"]),
        ("```!\nls\npwd\n```", ["ls\npwd"]),
        ("Use `todo!` or `panic!` and `!`, as in `` !`cmd` ``. Wow!`x`", []),
    ],
)
def test_only_the_shell_form_is_a_command(body, commands):
    assert [piece.text for piece in pieces(body) if piece.is_command] == commands


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("git log $ARGUMENTS", "git log 'a;b' 'c d'"),
        ('echo "$(ls $0)" $5', "echo \"$(ls 'a;b')\" "),
        ("ls | awk '{print $1}' \\$0", "ls | awk '{print $1}' \\$0"),
        ("${CLAUDE_SKILL_DIR}/run", "'/my skills'/run"),
    ],
)
def test_a_bare_argument_is_quoted(line, expected):
    assert filler('a;b "c d"').command(line) == expected


@pytest.mark.parametrize("line", ["sh -c 'echo $0'", "eval echo $0", "cat <<E\n$0\nE", "echo $(($0))", "ls # $0"])
def test_where_quotes_would_not_hold_only_a_plain_word_is_taken(line):
    assert filler("main").command(line) == line.replace("$0", "main")
    with pytest.raises(ValueError, match="could run as code"):
        filler("$(date)").command(line)
