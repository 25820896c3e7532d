import pytest

from bosal.undo.blame import UNEXPLAINED, Blame, Moment
from bosal.undo.plan import CHANGED_BETWEEN, CHANGED_SINCE, NO_REDO, combined, plan
from bosal.undo.records import LARGE, Change, Node, Step

A, B, C = (Node("file", name, 0o644, 1, at, at) for name, at in ((b"a", 1), (b"b", 15), (b"c", 25)))
TOUCHED_B = Node("file", b"b", 0o644, 1, 99, 99)
FOLDER, LINK = Node("folder", mode=0o755), Node("link", b"elsewhere")
IGNORED_FILE, LARGE_FILE = Node("skipped", b"ignored", size=7), Node("skipped", LARGE, size=8, inode=1)


@pytest.mark.parametrize(
    ("turns", "now", "expected"),
    [
        ([(A, B)], B, ("restore", "")),
        ([(A, B)], TOUCHED_B, ("restore", "")),
        ([(None, B)], B, ("remove", "")),
        ([(A, None)], None, ("recreate", "")),
        ([(A, B)], A, None),
        ([(A, B), (B, A)], A, None),
        ([(A, B)], C, ("restore", CHANGED_SINCE)),
        ([(A, B)], None, ("recreate", CHANGED_SINCE)),
        ([(A, B)], Node("file", b"b", 0o755), ("restore", CHANGED_SINCE)),
        ([(A, B), (B, C)], C, ("restore", "")),
        ([(A, B), (C, None)], None, ("recreate", CHANGED_BETWEEN)),
        ([(A, B, UNEXPLAINED), (B, C)], C, ("restore", UNEXPLAINED)),
        ([(IGNORED_FILE, None)], None, "ignored"),
        ([(None, IGNORED_FILE)], B, "ignored"),
        ([(A, LARGE_FILE)], LARGE_FILE, ("restore", NO_REDO)),
        ([(None, A)], LARGE_FILE, "too large"),
    ],
)
def test_a_paths_history_and_present_decide_what_undo_does_with_it(turns, now, expected):
    changes = combined({b"/p": Change(*turn)} for turn in turns)

    made = plan(changes, {b"/p": now})

    found = [*((item.action, item.doubt) for item in made.items), *made.uncovered.values()]
    assert found == ([expected] if expected else [])


def test_what_lay_in_a_folder_shares_the_doubt_about_what_has_taken_its_place():
    changes = {b"/d": Change(FOLDER, None), b"/d/f": Change(A, None), b"/d.f": Change(A, None)}

    made = plan(changes, {b"/d": LINK, b"/d/f": None, b"/d.f": None})

    assert [item.path for item in made.doubtful] == [b"/d", b"/d/f"]


COMMAND = Step(started=10, ended=20)
SECOND = 1_000_000_000


def write(before, after, path=b"/p", **more):
    return Step(path, 30, 40, before, after, **more)


@pytest.mark.parametrize(
    ("steps", "after", "moment", "explained"),
    [
        ([COMMAND], B, Moment(15), True),
        ([COMMAND], B, Moment(9), False),
        ([COMMAND], B, Moment(21), False),
        ([Step(started=SECOND + 5, ended=SECOND + 9)], B, Moment(SECOND), True),
        ([write(A, B)], B, Moment(99), True),
        ([write(A, B)], C, Moment(35), False),
        ([write(A, B, disturbed=True)], B, Moment(35), False),
        ([write(A, None)], B, Moment(35), True),
        ([write(A, None)], B, Moment(45), False),
        ([write(A, B), write(C, B)], B, Moment(35), False),
        ([COMMAND, write(B, C)], C, Moment(35), True),
        ([COMMAND, write(C, B)], B, Moment(35), False),
        ([COMMAND, write(A, B, b"/other")], B, Moment(35), False),
        ([COMMAND, write(A, B, b"/other")], None, Moment(35, own=False), True),
        ([write(A, B, b"/other")], None, Moment(35, own=False), False),
    ],
)
def test_a_change_is_the_agents_only_if_a_call_explains_it(steps, after, moment, explained):
    doubt = Blame(steps).doubt(b"/p", Change(A, after), moment)

    assert doubt == ("" if explained else UNEXPLAINED)
