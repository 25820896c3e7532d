"""A pytest plugin that holds each kind of test to its boundary. The kind is the folder that it is in.

It watches the interpreter's audit events, so no library or alias gets round it. An offence is also
recorded, so a test that swallows the error still fails.
"""

import os
import re
import sys

import pytest

from tests.support.child.offline_guard import network_offence

KINDS = ("unit", "integration", "visual", "docs", "live", "peers")
_OPT_IN = ("live", "peers")
_PROCESSES = {"subprocess.Popen", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.system"}
_CHANGES = {"os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.symlink", "os.link", "os.chmod", "os.truncate"}
_CHANGES |= {"os.chown", "os.utime", "sqlite3.connect"}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_TOOL_CACHES = re.compile(r"/(__pycache__|\.hypothesis)(/|$)")


class OutOfBounds(BaseException):
    """Not an Exception, so that the code under test cannot take it for an ordinary failure."""


class _Watch:
    kind = None
    offences = ()


def _unit_offence(event, args):
    if event in _PROCESSES:
        return "started a process"
    if event in ("socket.bind", "socket.connect"):
        return "used a socket"
    writes = event in _CHANGES or (event == "open" and args[2] & _WRITING)
    if writes and not isinstance(args[0], int) and args[0] != ":memory:" and not _TOOL_CACHES.search(str(args[0])):
        return f"wrote to {args[0]}"
    return None


def _audit(event, args):
    if _Watch.kind in (None, "live"):
        return
    offence = network_offence(event, args) or (_Watch.kind == "unit" and _unit_offence(event, args))
    if offence:
        _Watch.offences += (offence,)
        raise OutOfBounds(offence)


def _kind(item):
    kinds = [part for part in item.path.relative_to(item.config.rootpath).parts if part in KINDS]
    if not kinds:
        raise pytest.UsageError(f"{item.path} must be in one of tests/{{{','.join(KINDS)}}}.")
    return kinds[0]


def pytest_configure():
    sys.addaudithook(_audit)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if (kind := _kind(item)) in _OPT_IN:
            item.add_marker(kind)
    for kind in (each for each in _OPT_IN if not re.match(rf"\W*{each}\b", config.option.markexpr)):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(kind)])
        items[:] = [item for item in items if not item.get_closest_marker(kind)]


@pytest.hookimpl(wrapper=True)
def _watched(item):
    _Watch.kind, _Watch.offences = _kind(item), ()
    try:
        return (yield)
    finally:
        kind, _Watch.kind = _Watch.kind, None
        if _Watch.offences:
            pytest.fail(f"This {kind} test {_Watch.offences[0]}, which its kind may not do.", pytrace=False)


pytest_runtest_setup = pytest_runtest_call = pytest_runtest_teardown = _watched
