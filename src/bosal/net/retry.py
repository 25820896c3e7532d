"""When to try again."""

import random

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
