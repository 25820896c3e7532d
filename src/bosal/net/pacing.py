"""Reads a rapid stream in sips.

Waking up for a chunk costs several times what handling it does, and a quick model sends hundreds a second. So once
such a stream has run for a while, its reader rests whenever it has caught up. Only the last rest delays the reply's
end, by a hundredth of its time at most.
"""

import time
from typing import NamedTuple

REST_SECONDS = 0.01
_LEAST_SECONDS = 100 * REST_SECONDS
_LEAST_IDLE = 0.0003
"""A read that left the processor idle for less was served from a backlog, which a rest would only lengthen."""


class Moment(NamedTuple):
    wall: float
    busy: float
    """This thread's processor time, so that a slow machine is not mistaken for an idle one."""

    @classmethod
    def now(cls) -> "Moment":
        return cls(time.monotonic(), time.thread_time())


def should_rest(began: Moment, asked: Moment, got: Moment) -> bool:
    """After a read that took from `asked` to `got`, in a stream that `began` with its headers."""
    waited = got.wall - asked.wall
    caught_up = waited - (got.busy - asked.busy) > _LEAST_IDLE
    return caught_up and waited < REST_SECONDS / 2 and got.wall - began.wall > _LEAST_SECONDS
