"""A faster, rougher copy of a network. It may guide a search, and never decides a verdict."""

import copy
import warnings
from typing import Any

import torch
from torch import nn

_SMALLEST = 128 * 128  # smaller layers gain nothing from it


def rough_copy(network: nn.Module, keep: nn.Module) -> nn.Module:
    """On a CPU that has the kernels, large linear layers but `keep` work on 8-bit integers.

    Elsewhere it is the network itself; a GPU gets its speed from autocast.
    """
    names = [
        name
        for name, layer in network.named_modules()
        if type(layer) is nn.Linear and layer is not keep and layer.weight.numel() >= _SMALLEST
    ]
    tools: Any = getattr(torch.ao, "quantization", None)  # torch plans to remove it
    on_cpu = next(network.parameters()).device.type == "cpu"
    if not (names and on_cpu and tools and torch.backends.quantized.engine in ("x86", "fbgemm")):
        return network
    shared = {id(tensor): tensor for tensor in network.parameters()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        recipe = dict.fromkeys(names, tools.per_channel_dynamic_qconfig)
        rough: nn.Module = tools.quantize_dynamic(
            copy.deepcopy(network, shared), recipe, inplace=True
        )
    return rough
