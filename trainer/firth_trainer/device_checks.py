"""Checks for a usable GPU. Importing this module loads neither torch nor numba."""

import shutil

from firth.errors import InputError


def check_device(device: str) -> None:
    """Raise `InputError` if `device` is a GPU that PyTorch cannot use."""
    if device in {"cuda", "mps"} and not _is_device_available(device):
        raise InputError(
            f'`device="{device}"` is set, but PyTorch finds no such device. '
            f'Use `device="cpu"`, or install a build of PyTorch with {device.upper()} support and its driver.'
        )


def has_cuda_memory(required_bytes: float) -> bool:
    """Return whether there is a CUDA device with more than `required_bytes` free."""
    has_gpu = shutil.which("nvidia-smi") and _is_device_available("cuda")
    return bool(has_gpu) and _get_free_gpu_memory() > required_bytes


def _get_free_gpu_memory() -> int:
    import torch

    try:
        return torch.cuda.mem_get_info()[0]
    except RuntimeError:  # Other processes left too little memory to create a CUDA context.
        return 0


def _is_device_available(device: str) -> bool:
    import torch

    return torch.cuda.is_available() if device == "cuda" else torch.backends.mps.is_available()
