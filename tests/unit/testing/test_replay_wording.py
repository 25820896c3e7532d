from pathlib import Path

import pytest

from bosal.secrets.values import Secrets
from bosal.testing.redaction import Redactor
from bosal.testing.replay.wording import Likeness, Move

MOVE = Move([Path("/home/kim/app")], "/copy", "/home/kim")


@pytest.mark.parametrize(
    ("text", "moved"),
    [
        ("cd /home/kim/app && cat '/home/kim/app/a'.", "cd /copy && cat '/copy/a'."),
        ("~/app/a $HOME/app ${HOME}/app", "/copy/a /copy /copy"),
        ("/home/kim/app2 /home/kim/app-old /home/kim/app.git /mnt/home/kim/app", None),
    ],
)
def test_only_the_project_itself_is_moved(text, moved):
    assert MOVE.text(text) == (moved or text)


@pytest.mark.parametrize(
    ("then", "now", "same"),
    [
        ("=== 3 passed in 0.51s ===", "== 3 passed in 12.04s ==", True),
        ("[main 1ffd6d1] a\n1ffd6d1 a", "[main 7516888] a\n7516888 a", True),
        ("1ffd6d1 second try", "7516888 second try", True),
        ("Fri Dec 25 09:59:59 UTC 2026", "Sat Dec 26 10:00:00 UTC 2026", True),
        ("<Job at 0x7f00aa10> in /home/kim/app", "<Job at 0x55e2bc98> in /copy", True),
        ("3 passed in 0.5s", "2 passed in 0.5s", False),
        ("a.py:10:12: error", "a.py:11:12: error", False),
        ("total = 1234567", "total = 1234568", False),
        ("[Exit code 1.]", "[Exit code 2.]", False),
    ],
)
def test_a_commands_output_may_differ_only_in_what_passes(then, now, same):
    assert Likeness(MOVE).same_output("execute", then, now) is same


def test_a_files_dates_and_durations_count():
    assert not Likeness(MOVE).same_output("read", "1\ttimeout 5s", "1\ttimeout 9s")


def test_a_user_name_is_redacted_as_a_word_of_its_own():
    redact = Redactor(Secrets(), [Path("/home/kim/app")], {"HOME": "/home/kim"})

    assert redact.text("Kim skims kim_notes in /home/kim/app/a, /home/kim/b") == "user skims user_notes in ./a, ~/b"
