from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bosal.acp import calls, content
from bosal.acp.protocol import McpServer, Pair, stop_reason
from bosal.acp.updates import UpdateWriter
from bosal.core.entries import Failure, Reply, Rewind, ToolResult, TurnEnd, UserMessage, mark
from bosal.core.events import ToolStart
from bosal.core.messages import Text, ToolCall
from bosal.workspace.lines import diff

ROOT = Path("/project")
LINES = ["a\n", "b\n", "c\r\n", "\n", "File: x\n", "@@ -1,1 +1,1 @@\n", "\\ No newline at end of file\n"]
texts = st.tuples(st.lists(st.sampled_from(LINES), max_size=25), st.sampled_from(["", "end"])).map(
    lambda parts: "".join(parts[0]) + parts[1]
)


def files(on_disk=None):
    return calls.Files(ROOT.joinpath, lambda path: on_disk)


def sides(change):
    return [(each["oldText"], each["newText"]) for each in change["content"]]


@given(texts, texts, st.booleans())
def test_a_diff_and_one_side_of_it_give_both_whole_texts(old, new, applied):
    new = new if new != old else f"more\n{new}"

    change = calls.change(diff(old, new), {"path": "f"}, files(new if applied else old), applied=applied)

    assert sides(change) == [(old or None, new)]


def test_a_file_that_has_changed_since_is_shown_hunk_by_hunk():
    middle = "".join(f"{number}\n" for number in range(10))

    change = calls.change(diff(f"a\n{middle}b\n", f"A\n{middle}B\n"), {"path": "f"}, files("other\n"), applied=True)

    assert sides(change) == [("a\n0\n1\n2\n", "A\n0\n1\n2\n"), ("7\n8\n9\nb\n", "7\n8\n9\nB\n")]


def test_a_diff_that_was_cut_short_is_shown_as_text():
    cut = "@@ -0,0 +1,900 @@\n+a\n[… 9,000 bytes left out …]\n+z\n"

    (block,) = calls.change(cut, {"path": "f"}, files(), applied=True)["content"]

    assert block["content"]["text"] == f"```diff\n{cut}```"


@pytest.mark.parametrize("path", [" ", "a\0b", 7, None])
def test_a_path_that_is_none_gives_no_location(path):
    assert calls.described(ToolStart("c", "read", {"path": path}, "read"), files())["locations"] == []


def test_a_message_keeps_its_code_and_cannot_bring_a_link_an_image_or_html():
    shown = content.sentence("Run `a <b>`, not ![x](u) or <img>\n# in_my _file_ \x1b")

    assert shown == r"Run `a <b>`, not !\[x\](u) or \<img> \# in_my \_file\_ ␛"


def test_an_id_that_a_server_uses_again_is_a_new_call():
    step = [Reply("m", (ToolCall("call_0", "read", "{}"),)), ToolResult("call_0", "read", "ok", "text")]

    ids = [each["toolCallId"] for each in UpdateWriter(files()).replay(step * 2)]

    assert ids == ["call_0", "call_0", "call_0#2", "call_0#2"]


def test_a_replay_leaves_out_what_was_rewound_and_fails_a_call_that_a_crash_left_open():
    undone = UserMessage("undone", at=1.0)
    log = [undone, Reply("m", (Text("gone"),)), TurnEnd("done"), Rewind(mark(undone), conversation=True)]

    said, _, lost = UpdateWriter(files()).replay(
        [*log, UserMessage("kept"), Reply("m", (ToolCall("c", "shell", "{"),))]
    )

    assert (said["content"]["text"], lost["status"]) == ("kept", "failed")


def test_a_call_that_a_hook_changed_ends_under_the_title_of_what_ran():
    updates = UpdateWriter(files())
    (asked,) = updates.hear(ToolStart("c", "shell", {"command": "make"}, "execute", "make"))

    (ran,) = updates.hear(ToolResult("c", "shell", "ok", "", {"command": "make -n"}, kind="execute", title="make -n"))

    assert (asked["title"], ran["title"]) == ("make", "make -n")


@pytest.mark.parametrize(
    ("end", "failure", "reason"),
    [
        (TurnEnd("limit", limit="window"), None, "max_tokens"),
        (TurnEnd("limit", limit="cost"), None, "max_turn_requests"),
        (TurnEnd("limit", limit="hook"), None, "end_turn"),
        (TurnEnd("failed"), Failure("refusal", "No."), "refusal"),
    ],
)
def test_stop_reasons(end, failure, reason):
    assert stop_reason(end, failure) == reason


def test_an_editors_http_server_takes_the_form_of_mcp_json():
    server = McpServer("docs", "http", url="https://mcp.example/", headers=(Pair("X-Team", "a"),))

    assert server.as_in_mcp_json() == {"type": "http", "url": "https://mcp.example/", "headers": {"X-Team": "a"}}
