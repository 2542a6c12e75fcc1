"""Lower precision for training, where the hardware makes it faster."""

from contextlib import AbstractContextManager, nullcontext

import torch


def mixed_precision(device: torch.device, wanted: bool) -> AbstractContextManager[object]:
    """Multiply in bfloat16 if the device does so natively. Never use it for a proof or a replay."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16) if wanted and native else nullcontext()
