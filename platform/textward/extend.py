"""What a defense, an attack or a model in your own package builds on."""

from textward.attacks.driver import Attack
from textward.attacks.search import Search, Target
from textward.defenses.base import Batch, Defense
from textward.models.network import Embedded
from textward.models.symbolic.base import SymbolicModel, SymbolicSettings
from textward.spec.schema import Settings
from textward.threats.space import Edit

__all__ = [
    "Attack",
    "Batch",
    "Defense",
    "Edit",
    "Embedded",
    "Search",
    "Settings",
    "SymbolicModel",
    "SymbolicSettings",
    "Target",
]
