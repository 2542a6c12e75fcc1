"""The defenses that a spec can name."""

from typing import Any

from textward.base.errors import InputError, suggest
from textward.defenses.adp import AdaptiveDiversity
from textward.defenses.adversarial import AdversarialTraining
from textward.defenses.augment import Augmentation
from textward.defenses.base import Defense
from textward.defenses.diversity import DiversityTraining
from textward.defenses.embedding_adversarial import EmbeddingAdversarial
from textward.defenses.ensemble import PlainEnsemble
from textward.defenses.exact import ExactTraining
from textward.defenses.ibp import IntervalTraining
from textward.defenses.mixup import Mixup
from textward.defenses.none import Undefended
from textward.defenses.scrnn import WordRecognition
from textward.defenses.siena import SienaPatching

_ALL: list[type[Defense[Any]]] = [
    Undefended,
    Augmentation,
    AdversarialTraining,
    IntervalTraining,
    ExactTraining,
    SienaPatching,
    PlainEnsemble,
    DiversityTraining,
    AdaptiveDiversity,
    Mixup,
    EmbeddingAdversarial,
    WordRecognition,
]
DEFENSES = {defense.kind: defense for defense in _ALL}


def defense_named(kind: object) -> type[Defense[Any]]:
    if not isinstance(kind, str) or kind not in DEFENSES:
        raise InputError(f"Unknown defense kind {kind!r}. {suggest(str(kind), DEFENSES)}")
    return DEFENSES[kind]
