"""Undoing what a forward pass changes in a network, so that no text affects a later one.

BigBird, for one, swaps its attention layers for good when it meets a short text.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import nn


def _same(one: object, other: object) -> bool:
    return one is other or (isinstance(one, int | float | str) and one == other)


@contextmanager
def restoring(network: nn.Module) -> Iterator[list[str]]:
    """Put back the attributes, buffers and layers that the block replaces, and list their names."""
    tables: list[dict[str, Any]] = [vars(network.config)]
    for module in network.modules():
        tables += [vars(module), module._modules, module._buffers]
    before, changed = [dict(table) for table in tables], list[str]()
    try:
        yield changed
    finally:
        for table, old in zip(tables, before, strict=True):
            for name, value in old.items():
                if not name.startswith("_") and not _same(value, table.get(name)):
                    table[name] = value
                    changed.append(name)
