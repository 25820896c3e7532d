"""What the benchmarks share."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median

from bosal.testing.fake import FakeProvider
from bosal.testing.script import Raw, Step


def milliseconds(work: Callable[[], object], runs: int) -> float:
    """The median."""
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return median(times) * 1e3


def scratch_environ(home: Path, url: str) -> dict[str, str]:
    """Nothing of the user's own set-up, and the fake model at `url`."""
    places = {"PATH": os.environ["PATH"], "HOME": str(home.parent / "user"), "BOSAL_HOME": str(home)}
    model = {"BOSAL_BASE_URL": url, "BOSAL_MODEL": "custom/fake", "BOSAL_DETECT_LOCAL": "false"}
    return places | model | {"BOSAL_SANDBOX": "off", "LANG": "C.UTF-8"}


class TimedProvider(FakeProvider):
    """Notes when each request came and when its reply was ready, so that its own work can be left out."""

    def __init__(self, *script: Step) -> None:
        super().__init__(*script)
        self.arrivals: list[float] = []
        self.departures: list[float] = []

    def answer(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> Raw:
        arrival = time.perf_counter()
        raw = super().answer(method, path, headers, body)
        if method == "POST":
            self.arrivals.append(arrival)
            self.departures.append(time.perf_counter())
        return raw

    def step_ms(self) -> float:
        """The median time from a reply to the next request."""
        return median(came - left for left, came in zip(self.departures, self.arrivals[1:], strict=False)) * 1e3
