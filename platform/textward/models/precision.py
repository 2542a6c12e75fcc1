"""Full precision for verdicts, and a lower one for training and searches where that is faster."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import torch

_BACKENDS: Any = torch.backends
_OPERATIONS = (
    *(_BACKENDS.cuda.matmul, _BACKENDS.cudnn.conv, _BACKENDS.cudnn.rnn),
    *(_BACKENDS.mkldnn.matmul, _BACKENDS.mkldnn.conv, _BACKENDS.mkldnn.rnn),
)


@contextmanager
def full_precision() -> Iterator[None]:
    """Compute float32 as float32 inside the block, whatever the caller has allowed torch."""
    with ExitStack() as stack:
        for operation in _OPERATIONS:
            if (before := operation.fp32_precision) not in ("ieee", "none"):
                stack.callback(setattr, operation, "fp32_precision", before)
                operation.fp32_precision = "ieee"
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(device, enabled=False))
        yield


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mixed_precision(device: torch.device, wanted: bool) -> AbstractContextManager[object]:
    """Multiply in bfloat16 if the device does so natively. Never use it for a proof or a replay."""
    native = wanted and has_bfloat16(device)
    return torch.autocast(device.type, torch.bfloat16) if native else nullcontext()


def keeping_casts() -> AbstractContextManager[object]:
    """Blocks of mixed precision inside this one share their 16-bit copies of the weights."""
    return torch.autocast("cpu", enabled=False)  # torch drops them when the outermost block ends
