"""What `search: default` searches: one module for each defense, named after its kind."""

import importlib

from textward.spec.ranges import Range

__all__ = ["default_space"]


def default_space(kind: str, delta: int) -> dict[str, Range]:
    """The ranges for a defense, against a threat with the budget `delta`."""
    space: dict[str, Range] = importlib.import_module(f"{__name__}.{kind}").space(delta)
    return space
