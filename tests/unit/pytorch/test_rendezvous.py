"""Ranks agree on a new attempt id in a store that still holds the keys of earlier attempts."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from torch.distributed import HashStore

from firth_trainer.distributed.rendezvous import agree_on_attempt_id

TIMEOUT = timedelta(seconds=20)
SHORT_TIMEOUT = timedelta(seconds=0.1)


def run_attempt(store, start_order):
    with ThreadPoolExecutor(len(start_order)) as executor:
        futures = []
        for rank in start_order:
            futures.append(executor.submit(agree_on_attempt_id, store, rank, len(start_order), TIMEOUT))
            time.sleep(0.06)
        return {future.result() for future in futures}


def test_each_attempt_gets_one_new_id_in_any_start_order():
    store = HashStore()
    attempts = [run_attempt(store, start_order) for start_order in ([0, 1, 2], [2, 1, 0], [1, 0, 2])]
    assert [len(attempt_ids) for attempt_ids in attempts] == [1, 1, 1]
    assert len(set.union(*attempts)) == 3


@pytest.mark.parametrize("rank", [0, 1])
def test_single_rank_times_out_instead_of_joining_an_earlier_attempt(rank):
    store = HashStore()
    run_attempt(store, [0, 1])
    with pytest.raises(RuntimeError):
        agree_on_attempt_id(store, rank, 2, SHORT_TIMEOUT)
    assert len(run_attempt(store, [1, 0])) == 1
