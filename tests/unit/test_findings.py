import pytest

from bosal.lint.checks import Finding, new_findings, parse_findings


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("src/a.js:3:1: F401 unused\nFound 1 error.", [Finding(3, "F401 unused")]),
        ("./a.js:3: error: wrong\ndata.js:4: error: in another file", [Finding(3, "error: wrong")]),
        ("a.js(3,1): error TS1: wrong", [Finding(3, "error TS1: wrong")]),
        ("<stdin>:3:1: wrong", [Finding(3, "wrong")]),
        ('[{"messages": [{"ruleId": "eqeqeq", "message": "Use ===.", "line": 3}]}]\n', [Finding(3, "eqeqeq Use ===.")]),
        ('[{"messages": [{"ruleId": null, "message": "File ignored."}]}]\n', []),
        ("::error title=lint/noVar,file=a.js,line=3,endLine=4,col=1::Use let.", [Finding(3, "lint/noVar Use let.")]),
    ],
)
def test_findings_are_read_from_each_form(output, expected):
    assert parse_findings(output, "a.js") == expected


@pytest.mark.parametrize(
    ("before", "after", "lines"),
    [
        ("bad1 ok", "new new bad1 ok", []),
        ("bad1 ok", "bad2 bad1 ok", [1]),
        ("bad1 ok", "bad1 ok bad2", [3]),
        ("bad1 ok", "bad2 ok", []),
        ("bad1 ok fine", "ok fine bad1", []),
        ("bad1 ok", "bad2 bad3 ok", [2]),
    ],
    ids=["shifted", "twin-above", "twin-below", "line-changed", "line-moved", "one-more"],
)
def test_an_old_finding_is_not_new_wherever_its_line_goes(before, after, lines):
    def lint(words):
        return [Finding(at, f"Bad on line {at}") for at, word in enumerate(words.split(), 1) if "bad" in word]

    fresh = new_findings(lint(before), lint(after), *(f"{words} ".replace(" ", "\n") for words in (before, after)))

    assert [finding.line for finding in fresh] == lines


def test_an_untouched_line_that_the_edit_made_wrong_is_reported():
    unused = [Finding(1, "os is unused")]

    assert new_findings([], unused, "import os\nos.sep\n", "import os\n") == unused
