import json
from itertools import permutations

import pytest

from bosal.core.facts import Facts
from bosal.dispatch.contract import Output
from bosal.hooks.handlers import Handler
from bosal.hooks.replies import Ran, Verdict, combine, interpret
from bosal.hooks.responses import error_of, text_of

PRE, POST, PROMPT, ASKED = "PreToolUse", "PostToolUse", "UserPromptSubmit", "PermissionRequest"


def specific(event, **fields):
    return json.dumps({"hookSpecificOutput": {"hookEventName": event, **fields}})


@pytest.mark.parametrize(
    ("event", "ran", "verdict"),
    [
        (PRE, Ran(0, "chatter", "more chatter"), Verdict()),
        (PROMPT, Ran(0, "\x1b[1mOn main.\x1b[0m\n"), Verdict(context=("On main.",))),
        (PRE, Ran(2, specific(PRE, permissionDecision="allow"), "No.\n"), Verdict("deny", "No.")),
        (PRE, Ran(2, '{"decision": "block", "reason": "No."}'), Verdict("deny", "No.")),
        (PRE, Ran(2, "{broken"), Verdict("deny", "The PreToolUse hook `x` gave no reason.")),
        (PRE, Ran(0, '\ufeff\n{"decision": "approve", "reason": null, "suppressOutput": true}'), Verdict("allow")),
        (PRE, Ran(0, specific(PRE, permissionDecision="ask", permissionDecisionReason="Hm")), Verdict("ask", "Hm")),
        (POST, Ran(0, specific(POST, permissionDecision="deny", additionalContext="A")), Verdict(context=("A",))),
        (ASKED, Ran(0, specific(ASKED, decision={"behavior": "deny", "message": "No"})), Verdict("deny", "No")),
        (ASKED, Ran(2, "", "No"), Verdict(failures=("The PermissionRequest hook `x` exited with code 2: No",))),
        (PROMPT, Ran(1, "half"), Verdict(failures=("The UserPromptSubmit hook `x` exited with code 1.",))),
        ("SessionStart", Ran(0, '{"decision": "block", "systemMessage": "Hi"}'), Verdict(messages=("Hi",))),
        ("Stop", Ran(0, '{"continue": false, "stopReason": "Late"}'), Verdict(halt="A Stop hook ended the turn: Late")),
    ],
)
def test_exit_codes_and_output_mean_what_they_do_in_claude_code(event, ran, verdict):
    assert interpret(Handler(event, "x"), ran) == verdict


@pytest.mark.parametrize(
    ("ran", "decision", "message"),
    [
        (Ran(1, specific(PRE, permissionDecision="deny")), "deny", "exited with code 1"),
        (Ran(-9), "", "was ended by signal 9"),
        (Ran(None, specific(PRE, permissionDecision="allow"), fault="timed out"), "", "timed out"),
        (Ran(0, '{"decision": '), "", "gave a reply that is not valid"),
        (Ran(0, specific(PRE, permissionDecision="nope")), "", "$.hookSpecificOutput.permissionDecision"),
        (Ran(0, specific(None, permissionDecision="allow")), "", "hookEventName"),
        (Ran(0, specific(POST, permissionDecision="deny")), "deny", "hookEventName"),
    ],
)
def test_a_failure_is_shown_and_blocks_when_strict(ran, decision, message):
    lenient, strict = (interpret(Handler(PRE, "x", strict=strict), ran) for strict in (False, True))

    assert (lenient.decision, strict.decision) == (decision, "deny")
    assert message in lenient.failures[0]
    assert message in strict.reason


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_the_strictest_decision_wins_in_any_order(count):
    decisions = ["allow", "ask", "defer", "deny"][:count]

    combined = {combine([Verdict(each, each) for each in order]) for order in permutations(decisions)}

    assert combined == {Verdict(decisions[-1], decisions[-1])}


def test_a_long_string_keeps_ten_thousand_characters_from_its_ends():
    (context,) = interpret(Handler(PROMPT, "x"), Ran(0, "é" * 6000 + "ü" * 6000)).context

    assert context == f"{'é' * 5000}\n[… 2,000 characters left out …]\n{'ü' * 5000}"


@pytest.mark.parametrize(
    ("tool", "response", "text"),
    [
        ("shell", "plain", "plain"),
        ("shell", {"stdout": "out", "stderr": "err"}, "out\nerr"),
        ("read", {"file": {"content": "a\nb", "startLine": 7}}, "7\ta\n8\tb"),
        ("grep", {"content": "a:1:x", "filenames": ["a"]}, "a:1:x"),
        ("find", {"filenames": ["a", "b"]}, "a\nb"),
        ("write", {"filePath": "/a", "content": "x"}, None),
        ("mcp__db__query", {"rows": 1}, '{"rows":1}'),
    ],
)
def test_a_replaced_response_becomes_the_text_for_the_model(tool, response, text):
    assert text_of(tool, response) == text


@pytest.mark.parametrize(
    ("text", "facts", "error"),
    [
        ("oops\n[Exit code 3.]\n[The shell is now in /tmp.]", Facts(exit_code=3, rows=1), "Exit code 3\noops"),
        ("[Exit code 1.]", Facts(exit_code=1, rows=0), "Exit code 1"),
        ("No such file.", Facts(), "No such file."),
    ],
)
def test_a_failed_commands_error_starts_with_its_exit_code(text, facts, error):
    assert error_of(Output(text, failed=True, facts=facts)) == error
