"""The model that a sweep starts from, as it is, so that it has a row beside its defenses."""

from textward.defenses.base import Corpus
from textward.defenses.none import Undefended
from textward.models.network import Network
from textward.spec.schema import Settings


class Untouched(Undefended):
    kind = "untouched"
    takes_wrappers = True

    @classmethod
    def fine_tuning_steps(cls, options: Settings) -> int:
        return 0

    @classmethod
    def wrap(cls, options: Settings, model: Network, corpus: Corpus) -> Network:
        return model.requires_grad_(False)
