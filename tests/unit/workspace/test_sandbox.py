from pathlib import Path

import pytest
from msgspec.structs import replace

from bosal.shell.sandbox.mechanism import Layout
from bosal.shell.sandbox.seatbelt import profile
from bosal.shell.sandbox.symptoms import Circumstances, obstacle

AREAS = {"/w": "write", "/u/.ssh": "hide", "/u/bosal": "hide", "/u/bosal/cache": "write"}
LAYOUT = Layout({Path(name): access for name, access in AREAS.items()}, (Path("/w/.git/config"),))
WITHIN = Circumstances(LAYOUT, Path("/w"), True, lambda path: path)


def test_the_seatbelt_profile_puts_deeper_rules_later_and_pins_folders():
    rules = profile(LAYOUT).split("\n")

    assert rules[:2] == ["(version 1)", "(deny default)"]
    assert [rule for rule in rules if '"/u' in rule or '"/w' in rule] == [
        '(deny file-read* file-write* (subpath "/u/.ssh"))',
        '(allow file-read-metadata (subpath "/u/.ssh"))',
        '(deny file-read* file-write* (subpath "/u/bosal"))',
        '(allow file-read-metadata (subpath "/u/bosal"))',
        '(allow file-read* file-write* (subpath "/u/bosal/cache"))',
        '(allow file-read* file-write* (subpath "/w"))',
        '(allow file-read* file-write* (subpath "/w/.git"))',
        '(allow file-read* (subpath "/w/.git/config"))',
        '(deny file-write* (subpath "/w/.git/config"))',
        '(deny file-write-unlink (literal "/u/bosal/cache"))',
        '(deny file-write-unlink (literal "/w"))',
        '(deny file-write-unlink (literal "/w/.git"))',
    ]


@pytest.mark.parametrize(("network", "reach"), [(False, '"localhost:*"'), (True, '"*:*"')])
def test_the_seatbelt_profile_reaches_only_loopback_unless_the_network_is_allowed(network, reach):
    (rule,) = [rule for rule in profile(replace(LAYOUT, network=network)).split("\n") if "network-outbound" in rule]

    assert rule.startswith(f"(allow network-outbound (remote ip {reach})")


def test_the_seatbelt_profile_holds_rules_and_pins_the_folders_above_them():
    key, lock = Path("/w/keys/a.p12"), Path("/w/api/a.lock")
    layout = Layout({Path("/w"): "write", key: "deny"}, frozen=(lock,), movable=frozenset({key, lock}))

    rules = profile(layout).split("\n")

    assert {
        '(deny file-read* file-write* (subpath "/w/keys/a.p12"))',
        '(deny file-write* (subpath "/w/api/a.lock"))',
        '(deny file-write-unlink (literal "/w/keys"))',
    } <= set(rules)


def test_a_folders_name_cannot_add_to_the_seatbelt_profile():
    text = profile(Layout({Path('/a\\")) (allow default'): "write"}))

    assert '(subpath "/a\\\\\\")) (allow default"))' in text


@pytest.mark.parametrize(
    ("output", "failed", "limit"),
    [
        ("touch: cannot touch '/etc/x': Read-only file system", False, "it cannot write to /etc/x"),
        ("OSError: [Errno 30] Read-only file system", True, "it may write only in the workspace"),
        ("error: could not write config file .git/config: Device or resource busy", True, "it guards /w/.git/config"),
        ("cat: /u/.ssh/id: No such file or directory", True, "it hides /u/.ssh/id"),
        (
            "curl: (6) Could not resolve host: example.test",
            True,
            "it reaches other hosts only through the proxy in HTTPS_PROXY",
        ),
        ("error: gpg failed to sign the data", True, "it hides keys"),
    ],
)
def test_an_error_of_the_sandboxs_making_is_recognised(output, failed, limit):
    assert obstacle("make", output, failed, WITHIN).startswith(limit)


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("bash: ./build.sh: Permission denied", True),
        ("cat: /etc/private: Permission denied", True),
        ("cat: /etc/absent: No such file or directory", True),
        ("curl: (7) Failed to connect to 127.0.0.1 port 3000: Connection refused", True),
        ("ModuleNotFoundError: No module named 'x'", True),
        ('errors.py:3: EROFS = "Read-only file system"', False),
        ("old.log: Could not resolve host: example.test", False),
    ],
)
def test_an_ordinary_error_is_not_blamed_on_the_sandbox(output, failed):
    assert obstacle("make", output, failed, WITHIN) == ""


@pytest.mark.parametrize(
    ("network", "limit"), [(False, "it reaches other hosts only through the proxy in HTTPS_PROXY"), (True, "")]
)
def test_a_failure_that_a_pipe_hides_counts_only_if_the_network_is_barred(network, limit):
    within = replace(WITHIN, layout=replace(LAYOUT, network=network))

    assert obstacle("pip install x 2>&1 | tail", "Temporary failure in name resolution", False, within) == limit


def test_a_refusal_outside_the_writable_folders_counts_where_nothing_is_mounted():
    output = "/bin/sh: 1: cannot create /etc/x: Permission denied"

    assert obstacle("make", output, True, replace(WITHIN, mounted=False)) == "it cannot write to /etc/x"


def test_a_guard_is_recognised_when_git_names_it_from_the_top_of_the_repository():
    output = "error: could not write config file .git/config: Device or resource busy"

    limit = obstacle("git remote add a b", output, False, replace(WITHIN, folder=Path("/w/src")))

    assert limit.startswith("it guards /w/.git/config")
