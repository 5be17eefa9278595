"""A key prefix that is unique to one attempt of a distributed job.

torchrun's key-value store outlives a restart, so it still holds the addresses of ranks that have exited.
TORCHELASTIC_RESTART_COUNT cannot separate the attempts, because each agent counts only its own restarts
(pytorch/pytorch#135712).
"""

import time
import uuid
from datetime import timedelta

from torch._C._distributed_c10d import Store

_PROPOSAL_KEY = "firth/attempt"
_POLL_INTERVAL_SECONDS = 0.05


def agree_on_attempt_id(store: Store, rank: int, world_size: int, timeout: timedelta) -> str:
    """Wait until all ranks have joined, and return an id that is equal on all of them and was never used before.

    Rank 0 proposes a random id. Each other rank registers a random nonce under the latest proposal, which may be
    stale, and accepts only a confirmation of that nonce, which an earlier attempt cannot have written.

    Raises:
        RuntimeError: A rank did not join within `timeout`, or the store is unreachable.
    """
    nonce = uuid.uuid4().hex
    if rank == 0:
        store.set(_PROPOSAL_KEY, nonce)
        registration_keys = [f"firth/{nonce}/{peer_rank}" for peer_rank in range(1, world_size)]
        for key in registration_keys:
            store.wait([key], timeout)
        for key in registration_keys:
            store.set(f"firth/confirmed/{store.get(key).decode()}", nonce)
        return nonce

    confirmation_key, deadline = f"firth/confirmed/{nonce}", time.monotonic() + timeout.total_seconds()
    while not store.check([confirmation_key]):
        if time.monotonic() > deadline:
            raise RuntimeError(f"not all of the {world_size} ranks joined within {timeout.total_seconds():.0f} s")
        store.set(f"firth/{store.get(_PROPOSAL_KEY).decode()}/{rank}", nonce)
        time.sleep(_POLL_INTERVAL_SECONDS)
    return store.get(confirmation_key).decode()
