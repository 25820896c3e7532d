"""A scenario means what it seems to say, or its mistake is named with its line."""

import json
from pathlib import Path

import pytest

from bosal.core.messages import Usage
from bosal.testing.from_session.make import as_yaml
from bosal.testing.scenarios.loading import parse
from bosal.testing.scenarios.model import Answered, Match
from bosal.testing.scenarios.nodes import Mistake
from bosal.testing.scenarios.replies import parse_script
from bosal.testing.script import Call, Refuse, Say

BASE = "prompt: go\nreplies: [ok]\nexpect: [answer: ok]\n"
PATH = Path("a.yaml")


@pytest.mark.parametrize("word", ["no", "Off", "1.10", "010", "1e3", "12:30", "2026-01-02", "~", "0x1F", "1_000"])
def test_a_word_that_yaml_would_retype_stays_as_written(word):
    source = f"name: {word}\nfiles:\n  a: {word}\nprompt: {word}\nreplies:\n- write:\n    content: {word}\n- {word}\n"

    (scenario,) = parse(f"{source}expect:\n- answer: {word}")

    assert (scenario.name, scenario.files["a"], *scenario.prompts, scenario.replies[1].text) == (word,) * 4
    assert json.loads(scenario.replies[0].calls[0].arguments) == {"content": word}
    assert scenario.expect == (Answered(Match(contains=(word,)), line=10),)


def test_arguments_have_the_types_that_json_would_give_them():
    (reply,) = parse_script("- t: {a: 5, b: -1.5, c: true, d: null, e: '5', f: [1, x], g: {h: false}}", PATH)

    given = json.loads(reply.calls[0].arguments)

    assert given == {"a": 5, "b": -1.5, "c": True, "d": None, "e": "5", "f": [1, "x"], "g": {"h": False}}


def test_every_kind_of_reply_is_read():
    source = """
    - Hello
    - {text: a, reasoning: b, calls: [read: {path: c}, edit: '{"broken'], usage: {input: 7, output: 3}}
    - {text: a, fault: stall}
    - {text: a, fault: length}
    - error: 503
    - error: {status: 429, message: Slow down, code: rate, retry_after: 2}
    """

    assert parse_script(source, PATH) == [
        Say("Hello", metered=True),
        Say("a", [Call("read", '{"path": "c"}'), Call("edit", '{"broken')], "b", Usage(7, 3)),
        Say("a", [], usage=Usage(), fault="stall", metered=True),
        Say("a", [], usage=Usage(), length=True, metered=True),
        Refuse(503),
        Refuse(429, "Slow down", "rate", {"retry-after": "2"}),
    ]


def test_a_scenario_serves_as_a_script():
    assert parse_script(BASE, PATH) == [Say("ok", metered=True)]


def test_each_document_is_a_scenario_with_a_name_and_a_line():
    first, second = parse(f"---\n{BASE}---\n# note\nname: mine\n{BASE}---\n", PATH)

    assert [(each.name, each.line) for each in (first, second)] == [("a 1", 2), ("mine", 7)]


def test_line_ends_a_mark_and_letter_case_change_nothing():
    source = f"files:\n  a: |\n    one\n    two\nmode: ask\n{BASE}"

    saved = "\ufeff" + source.replace("\n", "\r\n").replace("prompt", "Prompt").replace("ask", "ASK")

    assert parse(saved) == parse(source)


def test_a_task_for_a_real_model_needs_no_replies():
    (scenario,) = parse("prompt: go\nexpect: [check: make]", scripted=False)

    assert scenario.replies == ()


MISTAKES = [
    (BASE.replace("answer: ok", "absent: '*.log'"), 3, "takes one path, not a pattern"),
    (BASE + "fiels: {}", 4, "Did you mean files?"),
    (BASE + "prompt: again", 4, "prompt is there twice; the first is on line 1"),
    (BASE + "Prompt: again", 4, "prompt is there twice"),
    (BASE + "files:\n\ta: b", 5, "Use spaces, not tabs"),
    (BASE + "files: {a: one, two}", 4, "put quotes around text with a comma"),
    (BASE + "files: {a: b, ./a: c}", 4, "a is there twice"),
    (BASE + "files: {../a: b}", 4, "not inside the project"),
    (BASE + "files: {/etc/a: b}", 4, "not inside the project"),
    (BASE + "files:\n  a.json: {b: 1}", 5, "put it in quotes"),
    (BASE + "name: fix issue #12", 4, "for a comment"),
    (BASE + "name: !important one", 4, "for a tag"),
    (BASE + "name: &more text", 4, "for an anchor"),
    (BASE + 'name: "open\n\nmode: ask', 4, "not valid YAML"),
    (BASE + "name: a\x1b", 4, "control characters"),
    (BASE + "settings: &a {b: *a}", 4, "contains itself"),
    (BASE + "files: {<<: {a: b}}", 4, "merge key"),
    (BASE + "mode: fulll", 4, "must be one of plan, ask, auto, full"),
    (BASE + "deny: Raed(x)", 4, "Did you mean read?"),
    (BASE + "settings:\n  limits: {cals: 2}", 5, "Did you mean calls?"),
    (BASE + "mode: ask\nsettings: {mode: plan}", 5, "set twice"),
    (BASE + "settings: {model: openai/x}", 4, "cannot set model"),
    (BASE + "env: {BOSAL_HOME: /}", 4, "set by the runner"),
    (BASE + "approvals: [yse]", 4, "Did you mean yes?"),
    (BASE + "timeout: 0", 4, "must be a number"),
    ("prompt: go\nreplies: [ok]", 1, "needs `expect`"),
    ("prompt: go\nreplies: [ok]\nexpect: []", 3, "would test nothing"),
    ("prompt: go\nreplies: [ok]\nexpect:\n- told: ''", 4, "would test nothing"),
    ("prompt: go\nreplies: [ok]\nexpect:\n- denied: {}", 4, "which call"),
    ("prompt: go\nreplies: [ok]\nexpect:\n- anser: ok", 4, "Did you mean answer?"),
    ("prompt: go\nreplies: [ok]\nexpect:\n- answer: {matches: '('}", 4, "not a regular expression"),
    ("prompt: go\nreplies: [ok]\nexpect:\n- outcome: [done, done]", 4, "more outcomes than prompts"),
    ("prompt: go\nexpect: [answer: ok]\nreplies:\n- Done: it works", 4, "put it in quotes"),
    ("prompt: go\nexpect: [answer: ok]\nreplies:\n- txet: hi", 4, "Did you mean text?"),
    ("prompt: go\nexpect: [answer: ok]\nreplies:\n- {error: 500, text: a}", 4, "has nothing else"),
    (f"```yaml\n{BASE}```", 1, "Take out the lines"),
    (f"name:\xa0a\n{BASE}", 2, "no-break space"),
    ("- prompt: go", 1, "--- between"),
    ("# only this\n", 1, "no scenario"),
]


@pytest.mark.parametrize(("source", "line", "words"), MISTAKES, ids=[words for *_, words in MISTAKES])
def test_a_mistake_is_named_with_its_file_and_line(source, line, words):
    with pytest.raises(Mistake) as raised:
        parse(source, PATH)

    assert str(raised.value).startswith(f"a.yaml:{line}: ")
    assert words in str(raised.value)


def test_an_anchor_that_is_used_is_no_mistake():
    (scenario,) = parse("prompt: go\nreplies: [&said ok]\nexpect: [answer: *said]")

    assert scenario.expect[0].match.contains == ("ok",)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ("text:\xa0Hello", "no-break space"),
        ("error:\u202f503", "no-break space"),
        ("write: {path: a,\xa0content: b}", "no-break space"),
        ("write: {path: a\xa0, content: b}", "no-break space"),
        ("\x1b[32mHello\x1b[0m", "colour codes"),
    ],
)
def test_what_cannot_be_seen_in_a_script_is_named(reply, words):
    with pytest.raises(Mistake, match=f"^a.yaml:2: .*{words}"):
        parse_script(f"- First\n- {reply}\n", PATH)


def test_a_no_break_space_that_is_text_stays():
    scenario = {"prompt": "a:\xa0b", "replies": ["\xa0c", "d:\xa0e\nf"], "expect": [{"answer": "f"}]}

    (written,) = parse(as_yaml(scenario, []))

    assert (*written.prompts, *(each.text for each in written.replies)) == ("a:\xa0b", "\xa0c", "d:\xa0e\nf")
    assert parse_script("- 10\xa0km", PATH)[0].text == "10\xa0km"
