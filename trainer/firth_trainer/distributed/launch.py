"""Detecting a distributed launch without importing torch."""

import os
from contextlib import AbstractContextManager, nullcontext

from firth_trainer.process_group import SINGLE_PROCESS, ProcessGroup


def join_process_group() -> AbstractContextManager[ProcessGroup]:
    """Join the ranks that torchrun, or a launcher with the same variables, started. Otherwise use one process."""
    size = os.environ.get("WORLD_SIZE", "")
    if not (size.isdecimal() and int(size) > 1 and {"RANK", "MASTER_ADDR"} <= os.environ.keys()):
        return nullcontext(SINGLE_PROCESS)
    from firth_trainer.distributed.torch_group import join_torch_group

    return join_torch_group()
