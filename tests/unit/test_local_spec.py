import signal

import pytest

from bosal.core.errors import UsageError
from bosal.models.local.children import reason
from bosal.models.local.hub import HubFile, choose, parse

SHARDS = ["Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf"]
TYPICAL = [
    "README.md",
    "mmproj-Q4_K_M.gguf",
    "m-F16.gguf",
    "m-BF16.gguf",
    "m.q4_k_m.gguf",
    "m-UD-Q2_K_XL.gguf",
    *SHARDS,
]


def chosen(spec, paths):
    return [file.path for file in choose(parse(spec), [HubFile(path) for path in reversed(paths)])]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("o/r", ["m.q4_k_m.gguf"]),
        ("o/r:f16", ["m-F16.gguf"]),
        ("o/r:Q2_K_XL", ["m-UD-Q2_K_XL.gguf"]),
        ("o/r:Q8_0", SHARDS),
        ("o/r/m-BF16.gguf", ["m-BF16.gguf"]),
        (f"o/r/{SHARDS[1]}", SHARDS),
    ],
)
def test_a_spec_picks_one_model_with_all_its_shards(spec, expected):
    assert chosen(spec, TYPICAL) == expected


def test_a_repositorys_only_model_is_taken_whatever_it_is_called():
    assert chosen("o/r", ["model.gguf", "mmproj.gguf", "imatrix.gguf"]) == ["model.gguf"]


def test_a_model_offered_both_whole_and_split_is_taken_whole():
    paths = ["m-q4_0-00001-of-00002.gguf", "m-q4_0-00002-of-00002.gguf", "m-q4_0.gguf"]

    assert chosen("o/r", paths) == ["m-q4_0.gguf"]


@pytest.mark.parametrize(
    ("spec", "paths", "message"),
    [
        ("qwen", TYPICAL, "OWNER/REPO:QUANT"),
        ("../r", TYPICAL, "OWNER/REPO:QUANT"),
        ("models/gone.gguf", TYPICAL, "There is no file models/gone.gguf"),
        ("o/r/../../x.gguf", TYPICAL, "There is no file"),
        ("o/r:Q4_K", TYPICAL, "no quantisation Q4_K.* :BF16, :F16, :Q4_K_M, :Q8_0, :UD-Q2_K_XL"),
        ("o/r/m-F61.gguf", TYPICAL, "has no model m-F61.gguf. Did you mean m-F16.gguf"),
        ("o/r", ["a.gguf", "b.gguf"], "several models.* /a.gguf, /b.gguf"),
        ("o/r", ["model.safetensors"], "has no GGUF model"),
        ("o/r", ["../up.gguf", "/root.gguf", "a/../../up.gguf"], "has no GGUF model"),
        ("o/r", SHARDS[1:], "lacks some parts"),
    ],
)
def test_a_spec_that_means_no_model_is_told_what_would(spec, paths, message):
    with pytest.raises(UsageError, match=message):
        chosen(spec, paths)


@pytest.mark.parametrize(
    ("status", "output", "expected"),
    [
        (1, "loading\n0.00.012.345 E \x1b[31merror: bad tensor.\x1b[0m\nfailed to load\nbye", "error: bad tensor"),
        (1, "0.00.012.345 W failed to mlock\n0.00.012.346 E failed to load\n", "failed to load"),
        (1, "loading\nno such device\n\n", "no such device"),
        (3, "", "it exited with status 3"),
        (-signal.SIGKILL, "loading", "it was killed, most likely for lack of memory"),
        (-signal.SIGILL, "loading", f"it crashed ({signal.strsignal(signal.SIGILL)})"),
    ],
)
def test_a_programs_failure_is_told_by_its_first_error(status, output, expected):
    assert reason(status, output) == expected
