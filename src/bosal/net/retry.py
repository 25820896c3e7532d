"""When to try again."""

import random
from collections.abc import Mapping
from contextlib import suppress

from msgspec import Struct

from bosal.core.errors import ProviderError

LONGEST_WAIT = 120.0


class RetryPolicy(Struct, frozen=True):
    retries: int = 5
    first_delay: float = 0.5

    def delay(self, error: ProviderError, attempt: int) -> float | None:
        """Seconds to wait after attempt number `attempt` failed, or None to give up."""
        if error.kind not in ("rate", "transient") or attempt > self.retries:
            return None
        if error.retry_after is not None:
            return error.retry_after if error.retry_after <= LONGEST_WAIT else None
        # A rate limit lasts longer than a dropped connection does.
        first = self.first_delay * (4 if error.kind == "rate" else 1)
        return min(first * 2.0 ** min(attempt - 1, 10), 30.0) * random.uniform(0.75, 1.0)


def retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """The wait that a response's headers ask for, in seconds."""
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = headers.get(name, "").strip()
        if value.replace(".", "", 1).isdecimal():
            return float(value) * scale
    if date := headers.get("retry-after"):
        from email.utils import mktime_tz, parsedate_tz

        with suppress(ValueError, OverflowError):
            if parsed := parsedate_tz(date):
                return max(0.0, mktime_tz(parsed) - now)
    return None
