import pytest

from bosal.auth.credentials import tidy_key
from bosal.core.errors import UsageError


@pytest.mark.parametrize(
    "pasted",
    [
        "sk-a_1.b",
        " sk-a_1.b\r\n",
        '"sk-a_1.b"\n',
        "' sk-a_1.b '",
        "“sk-a_1.b”",
        "\ufeffsk-a_1.b\u200b\u00a0",
        "\x1b[200~sk-a_1.b\x1b[201~",
    ],
)
def test_what_was_copied_along_with_a_key_is_dropped(pasted):
    assert tidy_key(pasted) == "sk-a_1.b"


@pytest.mark.parametrize(
    ("pasted", "problem"),
    [
        ("sk-secret\nsk-other", "holds a line break, at position 10"),
        ("sk-secret…abcd", "holds a character that no key has, at position 10"),
        ("sk-secret\0", "holds a character that no key has, at position 10"),
        ("sk-secret\udcff", "holds a character that no key has, at position 10"),
        ("sk-secret" * 1000, "is too long to be a key"),
    ],
    ids=["two lines", "ellipsis", "NUL", "stray byte", "a whole file"],
)
def test_an_impossible_key_is_refused_without_being_quoted(pasted, problem):
    with pytest.raises(UsageError) as refusal:
        tidy_key(pasted)

    assert str(refusal.value) == f"The key {problem}. Copy it again."
