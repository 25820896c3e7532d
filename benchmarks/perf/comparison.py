"""Timing the working tree and its base in turns."""

from collections.abc import Callable

from benchmarks.perf.verdict import Timings, regressions

Run = Callable[[], float]


class Comparison:
    def __init__(self, runs: int, threshold: float) -> None:
        self.now: Timings = {}
        self.base: Timings = {}
        self.notes: list[str] = []
        self._runs = runs
        self._threshold = threshold

    @property
    def slower(self) -> list[str]:
        return regressions(self.now, self.base, self._threshold)

    def measure(self, name: str, now: Run, base: Run | None) -> None:
        """The first run of each side only warms up. Raises RuntimeError."""
        now()
        sides = [(now, self.now)]
        try:
            if base:
                base()
                sides.append((base, self.base))
        except RuntimeError as error:  # A scenario may be newer than the base.
            self.notes.append(f"{name} was not compared, since the base cannot run it: {error}")
        self._take_turns(name, sides)
        if name in self.slower:  # A burst of other work can pass for a regression, but seldom twice.
            self._take_turns(name, sides)

    def _take_turns(self, name: str, sides: list[tuple[Run, Timings]]) -> None:
        for _ in range(self._runs):
            for run, timings in sides:
                timings.setdefault(name, []).append(run())
            sides.reverse()  # So that neither always goes first.
