"""The methods that an audit can name, and the order in which the cascade tries them."""

from collections.abc import Sequence

from textward.attacks.direct import DIRECT_ATTACKS, direct_attack
from textward.attacks.linearize import Linearize
from textward.attacks.transfer import Transfer
from textward.base.errors import InputError
from textward.methods.base import Context, Method
from textward.spec.schema import AuditSpec
from textward.verifiers.enumeration import Enumeration
from textward.verifiers.exact import ExactWorstCase
from textward.verifiers.ibp import IntervalBounds
from textward.verifiers.incremental import IncrementalEnumeration
from textward.verifiers.linear import LinearBound

_OTHERS: list[type[Method]] = [
    ExactWorstCase,
    IntervalBounds,
    LinearBound,
    IncrementalEnumeration,
    Enumeration,
    Linearize,
    Transfer,
]
METHODS: dict[str, type[Method]] = {method.name: method for method in _OTHERS} | DIRECT_ATTACKS

# Cheapest first. Attacks that bring their own candidates run only when they are named.
CASCADE = (
    *("exact", "ibp", "hotflip", "linearize", "linear", "incremental"),
    *("transfer", "greedy", "beam", "enumerate"),
)


def fitting_methods(context: Context, among: Sequence[str] = CASCADE) -> list[Method]:
    methods = (METHODS[name](context) for name in among)
    return [it for it in methods if not it.model_obstacle() and not it.threat_obstacle()]


def _method_named(name: str) -> type[Method]:
    return METHODS.get(name) or direct_attack(name, METHODS)


def named_methods(context: Context, names: Sequence[str]) -> list[Method]:
    methods = []
    for name, kind in {it.name: it for it in map(_method_named, names)}.items():
        methods.append(kind(context))
        if obstacle := methods[-1].model_obstacle():
            fitting = ", ".join(method.name for method in fitting_methods(context, list(METHODS)))
            raise InputError(f"The method '{name}' does not apply: {obstacle}. Use: {fitting}.")
    return methods


def _readers(names: Sequence[str], limits: AuditSpec) -> list[type[Method]]:
    return [_method_named(name) for name in [*names, *[Transfer.name] * bool(limits.surrogate)]]


def resource_hashes(names: Sequence[str], limits: AuditSpec) -> dict[str, object]:
    """By method, for those that read synonyms, a sentence encoder or the like."""
    hashes = {it.name: it.resources(limits) for it in _readers(names, limits)}
    return {name: it for name, it in hashes.items() if it is not None}


def require_resources(names: Sequence[str], limits: AuditSpec) -> None:
    """Load what the methods read, so that anything missing is named before the run starts."""
    for method in _readers(names, limits):
        method.require(limits)


def has_verifier(context: Context) -> bool:
    """Whether something can prove robustness without asking about every member."""
    return any(it.proves and not isinstance(it, Enumeration) for it in fitting_methods(context))
