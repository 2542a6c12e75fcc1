"""What `search: default` searches: one module for each defense, named after its kind."""

import importlib

from textward.base.errors import InputError, suggest
from textward.spec.ranges import Range

__all__ = ["default_space"]


def default_space(kind: str, delta: int, name: str = "default") -> dict[str, Range]:
    """The ranges for a defense, against a threat with the budget `delta`.

    A module has `space`, and may name further ones in `PRESETS`.
    """
    module = importlib.import_module(f"{__name__}.{kind}")
    spaces: dict[str, dict[str, Range]] = {"default": module.space(delta)}
    spaces |= getattr(module, "PRESETS", {})
    if name not in spaces:
        raise InputError(
            f"The defense '{kind}' has no search '{name}'. {suggest(name, spaces)} "
            "Ranges go on the keys themselves."
        )
    return spaces[name]
