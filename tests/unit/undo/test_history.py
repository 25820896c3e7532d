import pytest

from bosal.context.projection import project
from bosal.core.entries import Redo, Reply, Rewind, TurnEnd, UserMessage
from bosal.core.messages import Text
from bosal.undo.history import History
from bosal.view.blocks import Said
from bosal.view.transcript import Transcript


def log(script):
    """`1` is a prompt and its answer. `b1`, `c1` and `f1` take both, conversation or files back to it. `r` redoes."""
    entries = []
    for word in script.split():
        if word.isdigit():
            entries += [UserMessage(word, at=float(word)), Reply("fake", (Text("ok"),))]
        elif word == "r":
            entries.append(Redo())
        else:
            parts = {"conversation": word[0] != "f", "files": word[0] != "c"}
            entries.append(Rewind(f"{word[1]}.0", note="undone" * (word[0] == "f"), **parts))
        entries.append(TurnEnd("done"))
    return entries


@pytest.mark.parametrize(
    ("script", "conversation", "on_disk", "told"),
    [
        ("1 2 3 b2", "1", "1", False),
        ("1 2 3 b2 4", "14", "14", False),
        ("1 2 3 b3 b2 r", "12", "12", False),
        ("1 2 3 b3 b1 r r", "123", "123", False),
        ("1 2 c2", "1", "12", False),
        ("1 2 c2 3 b1", "", "", False),
        ("1 2 f2", "12", "1", True),
        ("1 2 f2 r", "12", "12", False),
        ("1 2 f2 c2", "1", "1", False),
        ("1 2 f1 c2", "1", "", True),
        ("1 2 f2 b1 r", "12", "1", True),
        ("1 b7 r r", "1", "1", False),
    ],
)
def test_the_request_the_transcript_and_the_history_agree_on_what_stands(script, conversation, on_disk, told):
    entries, transcript = log(script), Transcript()

    for entry in entries:
        transcript.apply(entry)
    history = History(entries)
    sent = "".join(each.text for each in project(entries).messages if isinstance(each, UserMessage))

    assert "".join(filter(str.isdigit, sent)) == conversation
    assert "".join(each.source() for each in transcript.blocks if isinstance(each, Said)) == conversation
    assert ["".join(each.text for each in history.choices(only)) for only in (None, "files")] == [conversation, on_disk]
    assert ("undone" in sent) == told


def test_messages_that_reached_the_model_together_are_one_prompt():
    entries = [UserMessage("first", at=0.5), *log("1 2")]

    prompts = History(entries).prompts

    assert [(each.mark, each.text) for each in prompts] == [("0.5", "first\n\n1"), ("2.0", "2")]
