"""Classes from users' own packages, named by an entry point or as `package.module:Class`."""

import pkgutil
from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points
from inspect import isabstract
from typing import Any

from textward.base.errors import InputError, suggest


@cache
def _advertised(group: str) -> dict[str, str]:
    return {it.name: f"{it.module}:{it.attr}" for it in entry_points(group=f"textward.{group}")}


def is_import_path(name: object) -> bool:
    return isinstance(name, str) and ":" in name


def find_plugin(name: object, group: str, base: type, what: str, builtin: Iterable[str]) -> Any:
    """The subclass of `base` that `name` stands for. Callers try their `builtin` names first."""
    advertised = _advertised(group)
    path = str(name) if is_import_path(name) else advertised.get(str(name))
    if path is None:
        raise InputError(f"Unknown {what} {name!r}. {suggest(str(name), [*builtin, *advertised])}")
    try:
        found = pkgutil.resolve_name(path)
    except Exception as error:  # the user's module may raise anything
        raise InputError(
            f"Cannot import the {what} {path} ({type(error).__name__}: {error}). "
            "Install its package on every machine that needs it."
        ) from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{path} is no {what}. Subclass textward.extend.{base.__name__}.")
    if isabstract(found):
        lacking = min(getattr(found, "__abstractmethods__"))  # noqa: B009
        raise InputError(f"{path} has no method {lacking}(). Add it.")
    return found
