"""Time as file systems tell it: in ticks of a few milliseconds, or on old ones, of up to two seconds."""

import sys
import time

_SECOND = 1_000_000_000
LONGEST_TICK = 2 * _SECOND
_REALTIME_COARSE = 5


def file_time() -> int:
    """No change made from now on is stamped earlier than this, but for the rounding that `latest` allows."""
    if sys.platform == "linux":
        return time.clock_gettime_ns(_REALTIME_COARSE)
    return time.time_ns()


def latest(stamp: int) -> int:
    """The last moment that a stamp can stand for. Whole seconds give away a file system that keeps no less."""
    return stamp + LONGEST_TICK if stamp % _SECOND == 0 else stamp
