import pytest
from hypothesis import given
from hypothesis import strategies as st

from bosal.agent.prompt import prefers_patch
from bosal.core.errors import ToolError
from bosal.workspace import lines, patches
from bosal.workspace.patches import Hunk, Section, parse

TWINS = "def a():\n    return 1\n\ndef b():\n    return 1\n"
WHOLE = """\
*** Begin Patch
*** Add File: a
+x

+y

*** Delete File: b
*** Update File: c
*** Move to: d
*** End Patch"""


def patched(text, body):
    (section,) = parse(f"*** Begin Patch\n*** Update File: f\n{body}\n*** End Patch")
    return patches.apply(text, section.hunks)


@pytest.mark.parametrize(
    "patch",
    [
        WHOLE,
        f"\n {WHOLE} \n\n",
        WHOLE.replace("\n", "\r\n"),
        f"<<'EOF'\n{WHOLE}\nEOF\n",
        f'apply_patch <<"PATCH"\n{WHOLE}\nPATCH',
        f"```diff\n{WHOLE}\n```",
        WHOLE.replace("*** Delete", "*** End Patch\n*** Begin Patch\n*** Delete"),
    ],
)
def test_a_patch_reads_alike_however_it_is_wrapped(patch):
    assert parse(patch) == [
        Section("add", "a", "x\n\ny\n"),
        Section("delete", "b"),
        Section("update", "c", move_to="d"),
    ]


@pytest.mark.parametrize(
    ("patch", "problem"),
    [
        ("--- a/f\n+++ b/f", "must start with"),
        ("*** Begin Patch\n*** Add File: a\n+cut sho", "must end with"),
        ("*** Begin Patch\n*** End Patch", "names no file"),
        ("*** Begin Patch\n*** Edit File: a\n*** End Patch", "Line 2 .* should be"),
        ("*** Begin Patch\n*** Add File: a\n+x\ny\n*** End Patch", r"Line 4 .* start with \+"),
        ("*** Begin Patch\n*** Delete File: a\n-x\n*** End Patch", "Line 3 .* takes no lines"),
        ("*** Begin Patch\n*** Update File: a\n@@\nx\n*** End Patch", "Line 4 .* a space"),
        ("*** Begin Patch\n*** Update File: a\n x\n*** End Patch", "changes nothing in a"),
        ("*** Begin Patch\n*** Update File: a\n*** Move to:\n*** End Patch", "names no path"),
    ],
)
def test_a_wrong_patch_is_refused_with_its_fault(patch, problem):
    with pytest.raises(ToolError, match=problem):
        parse(patch)


@pytest.mark.parametrize(
    ("text", "body", "expected"),
    [
        pytest.param("a\r\nb\r\nc\r\n", " a\n+x\n b", "a\r\nx\r\nb\r\nc\r\n", id="crlf"),
        pytest.param("a\nb\r\nc\n", " a\n-b\n+x\n+y\n c", "a\nx\r\ny\r\nc\n", id="mixed-endings"),
        pytest.param("a\nb", "-b\n+c\n+d", "a\nc\nd", id="no-final-newline"),
        pytest.param("a\nb", "-b", "a", id="last-line-removed"),
        pytest.param("", "+a", "a\n", id="empty"),
        pytest.param("a\n", '-a\n+"\\n"', '"\\n"\n', id="backslash"),
        pytest.param("{\n\t\treturn x\n", "-        return x\n+        return y", "{\n\t\treturn y\n", id="tabs"),
        pytest.param("“a”\u00a0b  \nc\nd \n", ' "a" b\n-c\n+x', "“a”\u00a0b  \nx\nd \n", id="look-alikes"),
        pytest.param("a\n\nb\n", " a\n\n-b\n+c\n\n", "a\n\nc\n", id="blank-line-without-its-space"),
        pytest.param("a\nb\n", "-b\n+c\n ", "a\nc\n", id="final-newline-quoted-as-a-line"),
        pytest.param(TWINS, "@@ def b():\n-    return 1\n+    return 2", TWINS[:-2] + "2\n", id="anchor"),
        pytest.param(
            TWINS, "@@ def b\n def b():\n-    return 1\n+    return 2", TWINS[:-2] + "2\n", id="anchor-quoted"
        ),
        pytest.param("A\nf\nx\nB\nf\nx\n", "@@ B\n@@ f\n-x\n+y", "A\nf\nx\nB\nf\ny\n", id="two-anchors"),
        pytest.param("A\nx\ny\n", "@@ A\n-x\n+1\n@@ A\n-y\n+2", "A\n1\n2\n", id="anchor-repeated"),
        pytest.param("a\nx\nb\nx\n", "@@\n a\n@@\n-x\n+y", "a\ny\nb\nx\n", id="context-as-anchor"),
        pytest.param("x\nx\n", "-x\n+y\n*** End of File", "x\ny\n", id="end-of-file"),
        pytest.param("x\nb\nx\n", "@@\n-x\n+1\n@@\n-x\n+2", "1\nb\n2\n", id="a-hunk-for-each-twin"),
        pytest.param("a\nb\nc\n", "@@\n-c\n+3\n@@\n-a\n+1", "1\nb\n3\n", id="out-of-order"),
        pytest.param("a\nb\nc\n", "@@\n-a\n+1\n b\n@@\n b\n-c\n+3", "1\nb\n3\n", id="shared-context"),
        pytest.param("a\nb\n", "@@\n+c", "a\nb\nc\n", id="append"),
        pytest.param("a\nb\n", "@@ a\n+c", "a\nc\nb\n", id="insert-after-anchor"),
        pytest.param("a\nb\n", "@@ -2,1 +2,1 @@ def x\n-b\n+c", "a\nc\n", id="unified-header"),
        pytest.param("*** End Patch\nb\n", " *** End Patch\n-b\n+@@", "*** End Patch\n@@\n", id="markers-as-text"),
    ],
)
def test_hunks_change_only_the_lines_that_they_mean(text, body, expected):
    assert patched(text, body) == expected


@pytest.mark.parametrize(
    ("text", "body", "problem"),
    [
        (TWINS, "-    return 1\n+    return 2", "hunk 1: It matches 2 places, at lines 2, 5"),
        (TWINS, "-\treturn 1\n+\treturn 2", "It matches 2 places"),
        (TWINS, "@@ def c():\n-    return 1", r"No line is `def c\(\):`"),
        ("x\nA\n", "@@ A\n-x", "at line 1, which is not below"),
        ("x\ny\n", "-x\n*** End of File", "not at the end"),
        ("a\n\treturn total\n", "@@\n-a\n@@\n-\treturn totals", "(?s)hunk 2: .*nearest text.*→return total"),
        ("if a:\n    b\nc\n", " if a:\n     b\n-    c\n+    d", "differs in structure"),
    ],
)
def test_a_hunk_with_no_one_clear_place_is_refused(text, body, problem):
    with pytest.raises(ToolError, match=problem):
        patched(text, body)


@given(st.lists(st.sampled_from(" -+"), min_size=1, max_size=40), st.sampled_from(["\n", "\r\n"]))
def test_the_diff_of_two_texts_turns_one_into_the_other(signs, ending):
    whole = Hunk((" top", *(f"{sign}line {at}" for at, sign in enumerate(signs)), "+end"))
    before, after = ("".join(line + ending for line in side) for side in (whole.old, whole.new))

    assert patched(before, lines.diff(before, after)) == after


def test_only_models_that_were_trained_on_patches_prefer_them():
    trained = ["openai/gpt-4.1-mini", "chatgpt/gpt-5.2-codex", "openrouter/openai/GPT-6", "openai/o3", "x/o4-mini"]
    trained += ["ollama/gpt-oss:20b", "local/openai_gpt-oss-20b-Q4", "azure/codex-mini-latest", "b/openai.gpt-oss-120b"]
    others = ["openai/gpt-4o", "azure/gpt-35-turbo", "openai/o1", "codex/claude-opus-4", "ollama/olmo3", "custom/fake"]

    assert [name for name in trained + others if prefers_patch(name)] == trained
