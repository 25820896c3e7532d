import pytest
from hypothesis import given
from hypothesis import strategies as st

from bosal.core.errors import ProviderError
from bosal.net.http import retry_after
from bosal.net.retry import RetryPolicy

NOON = 946_728_000  # On 1 January 2000.


@pytest.mark.parametrize(
    ("kind", "longest"), [("transient", [0.5, 1, 2, 4, 8, 16, 30]), ("rate", [2, 4, 8, 16, 30, 30, 30])]
)
def test_the_delay_doubles_up_to_a_cap_less_some_jitter(kind, longest):
    policy, error = RetryPolicy(retries=7), ProviderError(kind, "")

    shares = [policy.delay(error, attempt) / most for attempt, most in enumerate(longest, 1)]

    assert 0.75 <= min(shares) < max(shares) <= 1
    assert policy.delay(error, 8) is None


@pytest.mark.parametrize("kind", ["auth", "quota", "overflow", "refusal", "request"])
def test_what_waiting_cannot_cure_is_not_retried(kind):
    assert RetryPolicy().delay(ProviderError(kind, "", retry_after=1), 1) is None


@pytest.mark.parametrize(("asked", "delay"), [(0, 0), (2, 2), (120, 120), (121, None)])
def test_the_servers_wait_is_kept_unless_it_is_long(asked, delay):
    assert RetryPolicy().delay(ProviderError("rate", "", retry_after=asked), 1) == delay


@given(st.integers(1, 10**6))
def test_no_number_of_attempts_makes_the_delay_long(attempt):
    assert 0 < RetryPolicy(retries=attempt).delay(ProviderError("rate", ""), attempt) <= 30


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "2"}, 2),
        ({"retry-after": " 1.5"}, 1.5),
        ({"retry-after": "9", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Sat, 01 Jan 2000 12:00:30 GMT"}, 30),
        ({"retry-after": "Sat, 01 Jan 2000 11:00:00 GMT"}, 0),
        *(({"retry-after": odd}, None) for odd in ("", "-1", "nan", "soon", "Sat, 01 Jan 99999999999 12:00:00 GMT")),
    ],
)
def test_the_wait_is_read_from_the_headers(headers, seconds):
    assert retry_after(headers, NOON) == seconds
