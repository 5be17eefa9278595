"""The rate limiter, against a reference token bucket."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firth_app.api.middleware.rate_limiter import RateLimiter
from firth_app.api.settings import RequestRate


@given(st.integers(1, 20), st.lists(st.integers(0, 400), max_size=80))
def test_rate_limiter_matches_a_token_bucket(request_count, pauses):
    limiter, now, cost = RateLimiter(RequestRate(request_count, "second"), 1, None), 10**12, 10**9 // request_count
    credit = 10**9
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("time.monotonic_ns", lambda: now)
        for pause in pauses:
            now, credit = now + pause * 10**6, min(10**9, credit + pause * 10**6)
            is_admitted = credit >= cost
            assert (limiter.acquire(1) == 0) == is_admitted
            credit -= cost if is_admitted else 0
