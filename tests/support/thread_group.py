"""Ranks simulated by threads of the test process."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from firth_trainer.process_group import ProcessGroup


class ThreadProcessGroup(ProcessGroup):
    """A process group whose ranks are threads. It also serves as its own `TensorChannel`."""

    def __init__(self, rank, size, buffers, barrier):
        self.rank, self.size, self._buffers, self._barrier, self.bytes_sent = rank, size, buffers, barrier, 0

    def all_gather(self, data):
        self._buffers[self.rank] = data
        self._barrier.wait()
        gathered = list(self._buffers)
        self._barrier.wait()
        return gathered

    def all_reduce(self, values):
        return np.sum(self.all_gather(np.array(values)), axis=0)

    def create_channel(self, device):
        return self

    def all_to_all(self, parts):
        import torch  # Imported here, because tests outside the pytorch directories use this module too.

        self.bytes_sent += parts.nbytes
        return torch.stack([sent[self.rank] for sent in self.all_gather(parts.clone())])

    def all_gather_tensor(self, tensor):
        return self.all_to_all(tensor.expand(self.size, *tensor.shape))


def run_on_ranks(size, function):
    """Call `function(group)` on `size` ranks concurrently, and return the results in rank order."""
    buffers, barrier = [None] * size, threading.Barrier(size, timeout=60)
    with ThreadPoolExecutor(size) as executor:
        return list(executor.map(function, (ThreadProcessGroup(rank, size, buffers, barrier) for rank in range(size))))
