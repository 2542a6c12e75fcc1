"""The methods that an audit can name, and the order in which the cascade tries them."""

from collections.abc import Sequence

from textward.attacks.hotflip import HotFlip
from textward.attacks.linearize import Linearize
from textward.base.errors import InputError, suggest
from textward.verifiers.enumeration import Enumeration
from textward.verifiers.exact import ExactWorstCase
from textward.verifiers.ibp import IntervalBounds
from textward.verifiers.incremental import IncrementalEnumeration
from textward.verifiers.linear import LinearBound
from textward.verifiers.method import Method, Setting

_CHEAPEST_FIRST: list[type[Method]] = [
    ExactWorstCase,
    IntervalBounds,
    HotFlip,
    Linearize,
    LinearBound,
    IncrementalEnumeration,
    Enumeration,
]
METHODS = {method.name: method for method in _CHEAPEST_FIRST}


def fitting_methods(setting: Setting) -> list[Method]:
    methods = (method(setting) for method in METHODS.values())
    return [it for it in methods if not it.model_obstacle() and not it.threat_obstacle()]


def named_methods(setting: Setting, names: Sequence[str]) -> list[Method]:
    methods = []
    for name in dict.fromkeys(names):
        if name not in METHODS:
            raise InputError(f"Unknown method '{name}'. {suggest(name, METHODS)}")
        methods.append(METHODS[name](setting))
        if obstacle := methods[-1].model_obstacle():
            fitting = ", ".join(method.name for method in fitting_methods(setting))
            raise InputError(f"The method '{name}' does not apply: {obstacle}. Use: {fitting}.")
    return methods


def has_verifier(setting: Setting) -> bool:
    """Whether something can prove robustness without asking about every member."""
    return any(it.proves and not isinstance(it, Enumeration) for it in fitting_methods(setting))
