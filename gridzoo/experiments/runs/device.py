"""Where a run's networks are trained. Environments, and the evaluation of a saved run, are always on the CPU."""

from typing import Literal

from gridzoo.core.errors import InputError, needs_extra

Device = Literal["auto", "cpu", "cuda"]

# Multiply-adds in one batch's forward pass. Below it, starting a GPU's kernels takes longer than the CPU's sums.
LEAST_WORK_FOR_GPU = 1e9


def choose_device(asked: Device, work_per_update: float) -> str:
    """The work is in multiply-adds: for a dense network, its weights times the batch size."""
    check_device(asked)
    if asked == "auto":
        return "cuda" if work_per_update >= LEAST_WORK_FOR_GPU and _has_gpu() else "cpu"
    return asked


def check_device(asked: Device) -> None:
    if asked == "cuda" and not _has_gpu():
        raise InputError("device is cuda, and torch finds no GPU here: set device=auto or device=cpu")


def _has_gpu() -> bool:
    with needs_extra("train"):
        import torch
    return torch.cuda.is_available()
