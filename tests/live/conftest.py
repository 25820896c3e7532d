import faulthandler
import traceback

import pytest

from tests.live.harness import Live

_RAN = pytest.StashKey[Live]()


@pytest.fixture
def live(check, tmp_path):
    return Live(check, tmp_path.resolve())


def pytest_runtest_call(item):
    """Here and not in the fixture, so that it counts as a failure. It leaves no record: nothing was run."""
    live = item.funcargs["live"]
    if cure := live.missing() or live.not_real():
        pytest.fail(f"{live.check.name} cannot run: {cure}.", pytrace=False)
    # The suite's watchdog would end the whole run while a person signs in. Each command has its own limit.
    faulthandler.cancel_dump_traceback_later()
    item.stash[_RAN] = live


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if live := item.stash.get(_RAN, None):
        report.sections = [(title, live.scrub(text)) for title, text in report.sections]
        if call.excinfo:
            report.longrepr = live.scrub(_without_locals(call.excinfo, item.path.parent))
        if call.when == "call":
            live.record(report.passed, call.duration)
    return report


def _without_locals(failure, folder):
    """Whatever --showlocals or --full-trace ask for: pytest shortens a value, and part of a key escapes scrubbing."""
    frames = [frame for frame in traceback.extract_tb(failure.tb) if frame.filename.startswith(str(folder))]
    return f"{failure.exconly()}\n\n{''.join(traceback.format_list(frames))}"
