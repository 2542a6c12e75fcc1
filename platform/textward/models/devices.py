"""Where torch computes, on how many threads, and from which seed."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits
from torch.nn.attention import SDPBackend, sdpa_kernel

from textward.base.arrays import Floats


def as_array(tensor: torch.Tensor) -> Floats:
    readable = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
    return readable.detach().cpu().contiguous().numpy()


def best_device(allowed: bool = True) -> str:
    """The GPU if it is allowed and torch sees one, and else the CPU."""
    return "cuda" if allowed and torch.cuda.is_available() else "cpu"


def device_name(device: torch.device) -> str:
    return f"cuda: {torch.cuda.get_device_name(device)}" if device.type == "cuda" else device.type


def machine_resources() -> dict[str, int]:
    """A spec's `resources` for a job that has this machine to itself."""
    return {"cpus": torch.get_num_threads(), "gpus": int(torch.cuda.is_available())}


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Compute on so many threads inside the block. Rounding depends on their number."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's random numbers inside the block, and restore them afterwards."""
    generators = [torch.default_generator]
    if device is not None and device.type == "cuda":
        generators.append(torch.cuda.default_generators[device.index])
    states = [generator.get_state() for generator in generators]
    for generator in generators:
        # The CPU's generator reads only the low 32 bits.
        generator.manual_seed((seed ^ (seed >> 32) * 0x9E3779B1) & 0xFFFFFFFF)
    try:
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            generator.set_state(state)


@contextmanager
def plain_kernels() -> Iterator[None]:
    """Use torch's unfused kernels inside the block.

    Fused attention has no second derivative, and cuDNN's GRU no first one outside training.
    """
    before, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.backends.cudnn.enabled = before
