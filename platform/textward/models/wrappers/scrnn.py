"""A semi-character word recogniser (Pruthi et al. 2019) in front of a frozen classifier."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from textward.base.arrays import Ints
from textward.models.batching import length_groups
from textward.models.network import Network, pad_rows
from textward.models.wrappers.base import Patch, TextWrapper
from textward.spec.schema import Count, Settings
from textward.threats.rules import take_case
from textward.threats.space import Edit, apply_edits
from textward.threats.words import WORD

NO_WORD = 0  # the class of a rare word, which is passed through as it is
SHORTEST = 3  # shorter words are neither garbled in training nor corrected

_BATCH_WORDS = 8192
_SHARPNESS = 2.0  # how much a letter's difference counts at first


class RecogniserSettings(Settings):
    kind: Literal["scrnn"] = "scrnn"
    words: list[str]  # in lower case
    units: Count


def words_of(text: str) -> list[str]:
    return [word.lower() for word in WORD.findall(text)]


class Recogniser(Patch, TextWrapper):
    """Corrects misspelt words, reading each as its first letter, inner letters and last letter.

    A word's score is its likeness in spelling plus what a bidirectional LSTM makes of the
    sentence. Words that the recogniser knows are left as they are.
    """

    kind = "scrnn"
    schema = RecogniserSettings
    settings: RecogniserSettings

    def __init__(self, settings: RecogniserSettings, base: Network) -> None:
        super().__init__(settings, base)
        self.classes = {word: at for at, word in enumerate(settings.words, NO_WORD + 1)}
        letters = sorted({letter for word in settings.words for letter in word})
        self._letters = {letter: at for at, letter in enumerate(letters, 1)}
        size = 3 * (len(letters) + 1)
        self.context = nn.LSTM(size, settings.units, batch_first=True, bidirectional=True)
        self.fit = nn.Linear(2 * settings.units, len(self.classes) + 1)
        self.sharpness = nn.Parameter(torch.tensor(_SHARPNESS))
        self.rarity = nn.Parameter(torch.tensor(4.0))  # the distance at which no word fits
        with torch.no_grad():  # the words come most frequent first, so Zipf's law is the prior
            self.fit.bias[1:] = -0.5 * torch.arange(1, len(self.classes) + 1).log()
        self.eval()

    def _spell(self, words: Sequence[str]) -> Tensor:
        counts = np.zeros((len(words), 3, len(self._letters) + 1), np.float32)
        for row, word in enumerate(words):
            ids = [self._letters.get(letter, 0) for letter in word]
            counts[row, 0, ids[0]] = counts[row, 2, ids[-1]] = 1
            for inner in ids[1:-1]:
                counts[row, 1, inner] += 1
        return torch.from_numpy(counts).flatten(1)

    @cached_property
    def _spellings(self) -> tuple[Tensor, Tensor]:
        known = self._spell(self.settings.words)
        return known, known.square().sum(1)

    def word_logits(self, sentences: Sequence[Sequence[str]], asked: Ints) -> Tensor:
        """Scores over the vocabulary for the (sentence, position) pairs `asked`."""
        seen: dict[str, int] = {}
        rows = [[seen.setdefault(word, len(seen)) for word in words] for words in sentences]
        ids, mask = pad_rows(rows, 0, self.device)
        spelt = self._spell(list(seen)).to(self.device)[ids]
        packed = nn.utils.rnn.pack_padded_sequence(
            spelt, mask.sum(1).clamp(min=1).cpu(), batch_first=True, enforce_sorted=False
        )
        context = nn.utils.rnn.pad_packed_sequence(self.context(packed)[0], batch_first=True)[0]
        at = tuple(torch.from_numpy(asked.T))
        known, norms = (it.to(self.device) for it in self._spellings)
        distances = torch.addmm(norms, spelt[at], known.T, alpha=-2) + spelt[at].square().sum(
            1, True
        )
        distances = torch.cat([self.rarity.expand(len(asked), 1), distances], 1)
        logits: Tensor = self.fit(context[at]) - self.sharpness * distances
        return logits

    def is_strange(self, word: str) -> bool:
        return len(word) >= SHORTEST and word not in self.classes

    @torch.no_grad()
    def corrections(self, texts: Sequence[str]) -> list[list[Edit]]:
        sentences = [words_of(text) for text in texts]
        edits: list[list[Edit]] = [[] for _ in texts]
        doubtful = [row for row, words in enumerate(sentences) if any(map(self.is_strange, words))]
        for group in length_groups([len(sentences[row]) for row in doubtful], _BATCH_WORDS, 1.0):
            rows = [doubtful[at] for at in group]
            asked = [
                (place, at)
                for place, row in enumerate(rows)
                for at, word in enumerate(sentences[row])
                if self.is_strange(word)
            ]
            logits = self.word_logits([sentences[row] for row in rows], np.array(asked))
            matches = [list(WORD.finditer(texts[row])) for row in rows]
            for (place, at), found in zip(asked, logits.argmax(1).tolist(), strict=True):
                if found != NO_WORD:
                    match, word = matches[place][at], self.settings.words[found - 1]
                    edits[rows[place]].append(Edit(*match.span(), take_case(word, match[0])))
        return edits

    def rewrite(self, texts: Sequence[str]) -> list[str]:
        return list(map(apply_edits, texts, self.corrections(texts)))

    def changes(self, text: str) -> list[Edit]:
        return self.corrections([text])[0]
