import re
import tracemalloc

import pytest

from bosal.context import recall
from bosal.context.standouts import Standouts, clip_output


def standing_out(lines, chunk=5000):
    data, standouts = "\n".join(lines).encode(), Standouts(15_000, recall.ROW_CHARS)
    for at in range(0, len(data), chunk):
        standouts.add(data[at : at + chunk])
    text = standouts.take(data[:15_000], data[-15_000:], len(data) - 30_000)
    assert len(text.encode()) < 30_050
    return {int(number): line for number, line in re.findall(r"(?m)^(\d+)\t(.*)$", text)}


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ("tests/test_error.py::test_case[error-{}] PASSED", "tests/test_error.py::test_case[error-0] FAILED"),
        ("error: case {} was handled as expected", "error: case 0 gave the wrong total"),
        ("a.c:{}:3: warning: unused variable", "a.c:9:3: error: unused variable"),
        ("ok {} - adds the numbers", "not ok 9 - adds the numbers"),
        ("  ✓ adds the numbers {}", "  ✕ adds the numbers 9"),
        ("the same line again", "Segmentation fault"),
    ],
)
@pytest.mark.parametrize("chunk", [777, 1 << 20])
def test_only_the_lines_that_are_unlike_the_rest_are_kept(usual, odd, chunk):
    lines = [usual.format(number) for number in range(12_000)]
    lines[3000] = lines[9000] = odd

    found = standing_out(lines, chunk)

    assert (found[3001], found[9001]) == (odd, odd)
    assert len(found) <= 6


def test_a_rare_failure_outranks_many_lines_that_only_mention_one():
    lines = [f"test case {number} {'error ' * (number % 9 == 0)}passed" for number in range(9000)]
    lines[5000:5002] = ["test case failed", "  --> src/lib.rs:12"]

    assert {5001: "test case failed", 5002: "  --> src/lib.rs:12"}.items() <= standing_out(lines).items()


def test_the_numbers_are_recalls_offsets_even_after_long_lines():
    lines = ["é" * 900, "x" * 200_000, *["step done"] * 9000, "it failed", *["step done"] * 9000]

    (number,) = (number for number, line in standing_out(lines).items() if line == "it failed")

    assert recall.page(lines, number, 1, None).startswith(f"{number}\tit failed")


def test_memory_does_not_grow_with_the_output():
    standouts, block = (
        Standouts(15_000),
        b"".join(b"%d %s\n" % (n, b"ok" * 40 if n % 3 else b"failed") for n in range(999)),
    )
    tracemalloc.start()
    for _ in range(20):
        standouts.add(block)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert held < 400_000


def test_a_second_cut_for_a_small_window_keeps_them_too():
    text = clip_output("case passed\n" * 900 + "case failed\n" + "case passed\n" * 900, 2000)

    assert ("\ncase failed\n" in text, len(text) < 2100) == (True, True)
