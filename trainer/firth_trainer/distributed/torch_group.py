"""The process group on torch.distributed, with failure detection. Only tensors are sent, never pickles."""

import atexit
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from firth.errors import InputError, TrainingError
from firth_store.matrix import make_block_slices
from firth_trainer.distributed.rendezvous import agree_on_attempt_id
from firth_trainer.process_group import ProcessGroup

_DEFAULT_HEARTBEAT_TIMEOUT_SECONDS = 30  # FIRTH_RANK_TIMEOUT overrides it.
_HEARTBEAT_INTERVAL_SECONDS = 0.25
_MAX_GATHERED_ELEMENTS = 64  # Up to this size, gathering has lower latency than gloo's all-reduce.
_EXIT_GRACE_SECONDS = 5  # for the main thread to detect a failure itself, and clean up
_JOIN_TIMEOUT = timedelta(minutes=10)
_COLLECTIVE_TIMEOUT = timedelta(days=7)  # A live rank may take long, for example to read the corpus.
_RANK_FAILURE = "Another rank has failed, or cannot be reached; its output may give the cause. Nothing was published."


def _get_heartbeat_timeout() -> timedelta:
    value = os.environ.get("FIRTH_RANK_TIMEOUT", str(_DEFAULT_HEARTBEAT_TIMEOUT_SECONDS))
    if not value.isdecimal() or not 0 < int(value) <= _COLLECTIVE_TIMEOUT.total_seconds():
        raise InputError(f"FIRTH_RANK_TIMEOUT is {value!r}, expected a whole number of seconds, such as 120.")
    return timedelta(seconds=int(value))


@contextmanager
def _translate_communication_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "out of memory" in str(error):
            raise
        raise TrainingError(f"{_RANK_FAILURE} To continue, run the same command with `resume=True`.") from error


class TensorChannel:
    """Exchanges of equal-sized tensors. They use all-to-all, which has a quarter of gloo's all-reduce latency."""

    def __init__(self, group: dist.ProcessGroup) -> None:
        self._group, self.rank, self.size = group, dist.get_rank(group), dist.get_world_size(group)
        self.uses_host_memory = dist.get_backend(group) == "gloo"
        self.bytes_sent = 0

    def all_to_all(self, parts: Tensor) -> Tensor:
        """Send `parts[r]` to rank r, and return what each rank sent to this one."""
        sent = (parts.cpu() if self.uses_host_memory else parts).contiguous()
        with _translate_communication_errors():
            dist.all_to_all_single(received := torch.empty_like(sent), sent, group=self._group)
        self.bytes_sent += sent.nbytes - sent.nbytes // self.size
        return received.to(parts.device)

    def all_gather_tensor(self, tensor: Tensor) -> Tensor:
        """Return every rank's `tensor`, stacked in rank order."""
        return self.all_to_all(tensor.expand(self.size, *tensor.shape))


class TorchProcessGroup(ProcessGroup):
    """Collectives through gloo. A separate group carries heartbeats, so that collectives need no short timeout."""

    def __init__(self) -> None:
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self.local_size = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        self._heartbeat_group = dist.group.WORLD
        self._leaving, self._has_failed = threading.Event(), False
        self._heartbeat_thread = threading.Thread(target=self._send_heartbeats, daemon=True)
        self._heartbeat_thread.start()
        self._group = dist.new_group(backend="gloo", timeout=_COLLECTIVE_TIMEOUT)
        self._channel = TensorChannel(self._group)

    def all_reduce(self, values: ArrayLike) -> NDArray[Any]:
        total = np.array(values)
        if total.size <= _MAX_GATHERED_ELEMENTS:
            return np.asarray(self._channel.all_gather_tensor(torch.from_numpy(total)).numpy().sum(axis=0))
        with _translate_communication_errors():
            dist.all_reduce(torch.from_numpy(total), group=self._group)
        return total

    def all_gather(self, data: bytes) -> list[bytes]:
        sizes = self.all_reduce(len(data) * (np.arange(self.size) == self.rank)).tolist()
        buffers = [bytearray(data if rank == self.rank else size) for rank, size in enumerate(sizes)]
        with _translate_communication_errors():
            for rank, buffer in enumerate(buffers):
                if buffer:
                    dist.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), rank, group=self._group)
        return list(map(bytes, buffers))

    def broadcast(self, array: NDArray[Any]) -> None:
        for rows in make_block_slices(len(array), array[:1].size or 1):
            with _translate_communication_errors():
                dist.broadcast(torch.from_numpy(block := array[rows].copy()), 0, group=self._group)
            array[rows] = block

    def create_channel(self, device: torch.device) -> TensorChannel:
        """Return a channel for tensors on `device`: NCCL if every rank has its own GPU, and otherwise gloo."""
        has_own_gpu = device.type == "cuda" and self.local_size <= torch.cuda.device_count()
        if self.all_reduce([int(has_own_gpu)])[0] < self.size:
            return TensorChannel(self._group)
        with _translate_communication_errors():
            return TensorChannel(dist.new_group(backend="nccl", timeout=_COLLECTIVE_TIMEOUT))

    def leave(self, failed: bool = False) -> None:
        """Leave the group. If `failed` is set on the first call, all other ranks fail too."""
        self._has_failed |= failed and not self._leaving.is_set()
        self._leaving.set()
        self._heartbeat_thread.join()

    def _send_heartbeats(self) -> None:
        leaving_count = failed_count = 0
        while not failed_count:
            if leaving_count == self.size:
                return
            state = torch.tensor([self._leaving.wait(_HEARTBEAT_INTERVAL_SECONDS), self._has_failed], dtype=torch.int32)
            try:
                dist.all_reduce(state, group=self._heartbeat_group)
            except RuntimeError:
                break
            leaving_count, failed_count = state.tolist()
        # Exit if the main thread is blocked in an uninterruptible call; writes to the store are atomic.
        # Logging is bypassed, because that thread may hold its lock, and ranks above 0 redirect `sys.stderr`.
        if not self._leaving.wait(_EXIT_GRACE_SECONDS):
            os.write(2, f"Error: {_RANK_FAILURE} Resume the run to continue from its last checkpoint.\n".encode())
            os._exit(1)


@contextmanager
def join_torch_group() -> Iterator[TorchProcessGroup]:
    """Join the ranks that the environment variables describe. Only rank 0 reports progress.

    Raises:
        InputError: The ranks could not connect, or FIRTH_RANK_TIMEOUT is invalid.
    """
    try:
        store, rank, size = next(dist.rendezvous("env://", timeout=_JOIN_TIMEOUT))  # type: ignore[attr-defined]
        attempt_id = agree_on_attempt_id(store, rank, size, _JOIN_TIMEOUT)
        store = dist.PrefixStore(attempt_id, store)  # type: ignore[attr-defined]
        dist.init_process_group("gloo", timeout=_get_heartbeat_timeout(), store=store, rank=rank, world_size=size)
        group = TorchProcessGroup()
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"Could not join the other ranks: {str(error).splitlines()[0]}. Start every rank with torchrun. If the "
            "machine has several network interfaces, select one with GLOO_SOCKET_IFNAME."
        ) from error
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    try:
        with Path(os.devnull).open("w") as devnull, redirect_stderr(devnull) if group.rank else nullcontext():
            yield group
    except BaseException:
        group.leave(failed=True)
        atexit.register(os._exit, 1)  # Destroying a broken group can hang or abort.
        raise
    group.leave()
    # gloo's threads abort the process if the interpreter exits before they have released their tensors.
    time.sleep(_HEARTBEAT_INTERVAL_SECONDS)
    dist.destroy_process_group()
