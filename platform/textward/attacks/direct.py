"""The attacks that work on the model itself, and so can also work on a surrogate."""

from textward.attacks.driver import Attack
from textward.attacks.fgsm import Fgsm
from textward.attacks.free_flips import CosineHotFlip, FreeHotFlip
from textward.attacks.greedy import BeamSearch, Greedy
from textward.attacks.hotflip import HotFlip
from textward.attacks.random_search import RandomSearch
from textward.attacks.textbugger import TextBugger
from textward.attacks.textfooler import TextFooler
from textward.base.errors import InputError, suggest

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


def direct_attack(name: str) -> type[Attack]:
    if name not in DIRECT_ATTACKS:
        raise InputError(f"Unknown attack '{name}' to transfer. {suggest(name, DIRECT_ATTACKS)}")
    return DIRECT_ATTACKS[name]
