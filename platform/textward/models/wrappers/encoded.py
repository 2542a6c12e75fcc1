"""Any model behind a robust encoder."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from textward.base.arrays import Floats
from textward.base.files import fingerprint
from textward.encoders.files import read_encoder, write_encoder
from textward.encoders.portable.encoder import Encoder
from textward.models.network import Network
from textward.models.wrappers.base import TextWrapper
from textward.spec.schema import Settings

_FOLDER = "encoder"


class EncodedSettings(Settings):
    kind: Literal["encoded"] = "encoded"


class EncodedModel(TextWrapper):
    """The base reads each text's encoding. `known_scores`, if it is set, caches its scores."""

    kind = "encoded"
    schema = EncodedSettings

    def __init__(self, settings: Settings, base: Network, encoder: Encoder) -> None:
        super().__init__(settings, base)
        self._encoder = encoder
        self.known_scores: dict[str, Floats] | None = None

    @classmethod
    def assemble(cls, settings: Settings, base: Network, folder: Path) -> Self:
        return cls(settings, base, read_encoder(folder / _FOLDER))

    def write_files(self, folder: Path) -> None:
        write_encoder(self._encoder, folder / _FOLDER)

    @property
    def encoder(self) -> Encoder:
        return self._encoder

    def rewrite(self, texts: Sequence[str]) -> list[str]:
        return list(map(self._encoder, texts))

    def scores(self, texts: Sequence[str]) -> Floats:
        """Texts with one encoding share one forward pass."""
        if self.random or not len(texts):
            return super().scores(texts)
        encoded, known = self.rewrite(texts), {} if self.known_scores is None else self.known_scores
        if new := [it for it in dict.fromkeys(encoded) if it not in known]:
            known |= zip(new, self.base.scores(new), strict=True)
        return np.stack([known[it] for it in encoded])

    def states(self, texts: Sequence[str], rough: bool = False) -> Floats:
        return super().states(texts, rough) if self.random else self.scores(texts)

    def answers(self, texts: Sequence[str]) -> list[dict[str, Any]]:
        pairs = zip(super().answers(texts), self.rewrite(texts), strict=True)
        return [answer | {"encoded": encoded} for answer, encoded in pairs]

    @cached_property
    def _encoder_hash(self) -> str:
        return fingerprint(self._encoder.stored)

    def reading(self) -> object:
        return [super().reading(), self._encoder_hash]
