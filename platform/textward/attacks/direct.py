"""The attacks that work on the model itself, and so can also work on a surrogate."""

import re
from collections.abc import Collection

from textward.attacks.driver import Attack
from textward.attacks.greedy import BeamSearch, Greedy
from textward.attacks.random_search import RandomSearch
from textward.attacks.recipes.fgsm import Fgsm
from textward.attacks.recipes.hotflip import HotFlip
from textward.attacks.recipes.hotflip_free import CosineHotFlip, FreeHotFlip
from textward.attacks.recipes.textbugger import TextBugger
from textward.attacks.recipes.textfooler import TextFooler
from textward.base.errors import InputError
from textward.base.plugins import find_plugin

_ALL: list[type[Attack]] = [
    HotFlip,
    Greedy,
    BeamSearch,
    RandomSearch,
    CosineHotFlip,
    FreeHotFlip,
    Fgsm,
    TextFooler,
    TextBugger,
]
DIRECT_ATTACKS = {attack.name: attack for attack in _ALL}


def direct_attack(name: str, known: Collection[str] = DIRECT_ATTACKS) -> type[Attack]:
    """One of ours or of another package. `known` are the names that are taken."""
    if name in DIRECT_ATTACKS:
        return DIRECT_ATTACKS[name]
    found: type[Attack] = find_plugin(name, "attacks", Attack, "method", known)
    own = getattr(found, "name", "")
    if own in known or not re.fullmatch(r"[\w-]+", own, re.ASCII):  # it keys results and metrics
        raise InputError(f"The attack {name} needs a `name` of its own, in letters, digits and _.")
    if found.proves:
        raise InputError(f"The attack {name} claims to prove. Only textward's verifiers may.")
    return found
