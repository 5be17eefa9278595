"""Synchronising and checking the ranks' configuration before training."""

import json
from collections.abc import Mapping

from firth.errors import InputError
from firth_trainer.checkpoints import SavedRun
from firth_trainer.config.options import MACHINE_OPTIONS, TrainingOptions
from firth_trainer.process_group import ProcessGroup


def broadcast_saved_run(saved: SavedRun | None, group: ProcessGroup) -> SavedRun | None:
    """Return rank 0's `saved` on every rank. Only rank 0 has checkpoints, so the other machines can be replaced."""
    if group.size == 1:
        return saved
    payload = group.all_gather(saved.model_dump_json().encode() if saved else b"")[0]
    return SavedRun.model_validate_json(payload) if payload else None


def check_ranks_match(options: TrainingOptions, extra_values: Mapping[str, object], group: ProcessGroup) -> None:
    """Raise `InputError` on every rank if their `options` or `extra_values` differ. The keys appear in the message."""
    local = {f"`{name}`": value for name, value in options.to_record().items() if name not in MACHINE_OPTIONS}
    expected, *others = map(json.loads, group.all_gather(json.dumps({**local, **extra_values}).encode()))
    for rank, actual in enumerate(others, 1):
        if keys := [key for key in expected | actual if expected.get(key) != actual.get(key)]:
            raise InputError(f"Ranks 0 and {rank} differ in {keys[0]}. Give every rank the same command and files.")


def select_common_device(local_device: str, options: TrainingOptions, group: ProcessGroup) -> str:
    """Return the device type for all ranks. "auto" gives CUDA only if every rank's `local_device` is CUDA.

    Raises:
        InputError: The ranks requested different devices, or several ranks requested MPS.
    """
    devices = {payload.decode() for payload in group.all_gather(local_device.encode())}
    if group.size > 1 and "mps" in devices:
        raise InputError('Several ranks cannot train with `device="mps"`. Use `device="cpu"`, or one process.')
    requested = set(group.all_gather(options.device.encode()))
    if len(devices) > 1 and requested != {b"auto"}:
        raise InputError(f"The ranks would train on {' and '.join(sorted(devices))}. Give all the same `device`.")
    return local_device if len(devices) == 1 else "cpu"
