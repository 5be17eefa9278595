"""Helpers for tests of the Triton kernels, which run in Triton's interpreter when there is no GPU."""

import numpy as np
import pytest
import torch

TRITON_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# These tests run without a GPU too, so they are marked only where `pytest -m gpu` can run them on hardware.
ON_HARDWARE = [pytest.mark.gpu] if torch.cuda.is_available() else []


def compute_relative_error(actual, expected):
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)
