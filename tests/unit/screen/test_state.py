import pytest

from bosal.core.events import Answer, Question
from bosal.tui.screen.buffer import Buffer
from bosal.tui.screen.draft import Draft
from bosal.tui.screen.menu import Choice, Menu
from bosal.tui.screen.state import Intent, Open, State, press
from bosal.tui.screen.surfaces.approval import Approval
from bosal.tui.screen.surfaces.base import Done, Stray
from bosal.tui.screen.surfaces.inquiry import Entry
from bosal.tui.screen.surfaces.page import Page
from bosal.tui.screen.surfaces.picker import Picker
from bosal.tui.screen.surfaces.search import Search
from bosal.view.keymap import Input
from bosal.view.status import Activity

APPROVAL = Open(9, Approval(Question("shell", "make", "It changes things.", always="this command")))
PICKER = Open(1, Picker.of("Pick", [Choice("yak", value=1), Choice("ant", value=2)]))
BUSY = State(activity=Activity("Working", 0))
LATER = 10.0


def drafting(text, state=None):
    return (state or State())._replace(draft=Draft(Buffer.of(text)))


def keys(state, *names, now=LATER):
    """A single character is typed; anything longer is an action."""
    intents = []
    for name in names:
        state, intent = press(state, Input("type", name) if len(name) == 1 else Input(name), now, 80, 23)
        intents += [intent] if intent else []
    return state, intents


@pytest.mark.parametrize(
    ("state", "pressed", "intents"),
    [
        (drafting("hi"), ["submit"], [Intent("submit", "hi")]),
        (drafting("  "), ["submit"], []),
        (drafting("a\\"), ["submit", "b", "submit"], [Intent("submit", "a\nb")]),
        (BUSY, ["interrupt"], [Intent("interrupt")]),
        (BUSY, ["cancel"], [Intent("interrupt")]),
        (drafting("hi", BUSY), ["cancel"], []),
        (State(), ["interrupt"], []),
        (State(), ["cancel"], []),
        (State(), ["cancel", "cancel"], [Intent("quit")]),
        (State(), ["cancel", "left", "cancel"], []),
        (State(), ["delete_or_quit"], [Intent("quit")]),
        (drafting("hi"), ["delete_or_quit"], []),
        (State(), ["?"], [Intent("help")]),
        (drafting("why"), ["?"], []),
        (BUSY._replace(queued=["x"]), ["up"], [Intent("unqueue")]),
    ],
)
def test_a_key_asks_for_what_the_state_makes_it_mean(state, pressed, intents):
    assert keys(state, *pressed)[1] == intents


def test_a_cleared_prompt_can_be_undone():
    assert keys(drafting("precious"), "cancel", "undo")[0].draft.text == "precious"


def test_enter_runs_a_completed_command_but_only_inserts_a_completed_file():
    command = drafting("/he")._replace(completions=Menu([Choice("/help")]))
    file = drafting("@a")._replace(completions=Menu([Choice("a.py")]))

    assert keys(command, "submit")[1] == [Intent("submit", "/help")]
    assert keys(file, "submit") == (keys(file, "complete")[0], [])


@pytest.mark.parametrize(
    ("pressed", "answer"),
    [
        ([*"Yes", "submit"], Answer(True)),
        (["submit"], Answer(True)),
        (["A", "submit"], Answer(True, always=True)),
        (["down", "submit"], Answer(True, always=True)),
        (["n", "submit", "submit"], Answer(False)),
        ([*"no yay", "submit"], Answer(False, reason="yay")),
        (["n", "submit", "interrupt", "y", "submit"], Answer(True)),
        (["interrupt"], None),
    ],
)
def test_an_approval_is_answered(pressed, answer):
    state, intents = keys(BUSY.opened(APPROVAL, 0), *pressed)

    assert intents == [Intent("answer", (9, answer))]
    assert not state.surfaces


def test_always_cannot_be_answered_where_it_is_not_offered():
    state = BUSY.opened(Open(9, Approval(Question("write", ".git/config", "It runs later."))), 0)

    assert keys(state, "a", "submit")[1] == [Intent("submit", "a")]


def test_keys_go_on_into_a_draft_when_an_approval_appears():
    state = drafting("sa", BUSY).opened(APPROVAL, 0)

    state, intents = keys(state, "y", " ", "n")

    assert (state.draft.text, intents) == ("say n", [])


def test_enter_sends_the_draft_and_does_not_approve():
    assert keys(drafting("wait", BUSY).opened(APPROVAL, 0), "submit")[1] == [Intent("submit", "wait")]


def test_a_key_in_the_instant_that_an_approval_appears_starts_a_draft():
    state, early = keys(BUSY.opened(APPROVAL, 0), "submit", "y", now=0.1)

    state, later = keys(state, "a", "y")

    assert (state.draft.text, early, later) == ("yay", [], [])


def test_tab_takes_the_keyboard_to_a_waiting_approval_and_the_draft_is_kept():
    state, intents = keys(drafting("half", BUSY).opened(APPROVAL, 0), "complete", "submit")

    assert (state.draft.text, intents) == ("half", [Intent("answer", (9, Answer(True)))])


def test_keys_go_on_into_a_picker_until_it_closes():
    state = BUSY.opened(PICKER, 0).opened(APPROVAL, 0)

    state, picked = keys(state, "y", "a", "submit", "submit")
    _, answered = keys(state, "submit", now=LATER + 1)

    assert picked == [Intent("answer", (1, 1))]
    assert answered == [Intent("answer", (9, Answer(True)))]


def test_the_highest_priority_has_the_keyboard_whatever_the_order_of_opening():
    state = State()
    for number, surface in enumerate([PICKER.surface, Entry("Key", ""), Search([]), Page("Help", [lambda _: []])]):
        state = state.opened(Open(number, surface), 0)

    _, intents = keys(state, *["interrupt"] * 4)

    assert [intent.value[0] for intent in intents] == [1, 0, 3, 2]


def test_search_starts_at_the_latest_match_and_goes_round():
    state = State().opened(Open(1, Search(["x x", "none", "x"])), 0)

    hits = [keys(state, "X", *["submit"] * steps)[0].focus.surface.hit for steps in range(4)]

    assert hits == [(2, 0), (0, 1), (0, 0), (2, 0)]


def test_a_picker_can_take_a_name_that_it_does_not_list():
    state = State().opened(Open(1, PICKER.surface._replace(takes_any=True)), 0)

    assert keys(state, "z", "/", "z", "submit")[1] == [Intent("answer", (1, "z/z"))]


@pytest.mark.parametrize("sentence", ["and keep tabs", "you should wait", "not that one", "yes but later"])
def test_a_sentence_typed_at_an_approval_goes_to_the_prompt_whole_and_answers_nothing(sentence):
    state, intents = keys(BUSY.opened(APPROVAL, 0), *sentence, "submit")

    assert intents == [Intent("submit", sentence)]
    assert state.waiting == APPROVAL.surface


@pytest.mark.parametrize(
    ("line", "result"),
    [
        ("Y", Done(Answer(True))),
        ("always", Done(Answer(True, True))),
        ("n Use B", Done(Answer(False, reason="Use B"))),
        ("no", Done(Answer(False))),
        ("and more", Stray("and more")),
        ("", APPROVAL.surface),
    ],
)
def test_a_whole_line_answers_an_approval_only_if_that_is_all_it_says(line, result):
    assert APPROVAL.surface.after_line(line) == result
