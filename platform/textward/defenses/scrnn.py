"""Training the word recogniser (Pruthi et al. 2019) on garbled copies of the training texts."""

import random
from collections import Counter
from string import ascii_lowercase
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from textward.defenses.base import Batch, Corpus, Defense
from textward.models.network import Network
from textward.models.wrappers.scrnn import (
    NO_WORD,
    SHORTEST,
    Recogniser,
    RecogniserSettings,
    words_of,
)
from textward.spec.schema import Count, Settings, Share
from textward.threats.keyboards import KEYBOARDS


class ScrnnOptions(Settings):
    words: Count = 10_000  # the most frequent ones are recognised
    units: Count = 50
    noise: Share = 0.3  # the share of words garbled in training


def garble(word: str, rng: random.Random) -> str:
    """Put one of the paper's typos in a word: a swap, a drop, an addition or a keyboard error."""
    at = rng.randrange(len(word))
    head, letter, tail = word[:at], word[at], word[at + 1 :]
    keys = KEYBOARDS["keyboard_all"].get(letter, ascii_lowercase)
    middles = (tail[:1] + letter, tail[:1], letter + rng.choice(ascii_lowercase) + tail[:1])
    return head + rng.choice([*middles, rng.choice(keys) + tail[:1]]) + tail[1:]


class WordRecognition(Defense[ScrnnOptions]):
    kind = "scrnn"
    schema = ScrnnOptions
    patches = True
    trains_classifier = False
    training_defaults: ClassVar[dict[str, Any]] = {
        "steps": 600,
        "learning_rate": 5e-3,
        "evaluations": 1,
    }
    model: Recogniser

    @classmethod
    def wrap(cls, options: ScrnnOptions, model: Network, corpus: Corpus) -> Network:
        counts = Counter(word for text in corpus.texts for word in words_of(text))
        # Words seen once stand for the real words that training never meets, which must pass.
        words = [word for word, count in counts.most_common(options.words) if count > 1] or ["a"]
        return Recogniser(RecogniserSettings(words=words, units=options.units), model)

    def loss(self, batch: Batch) -> Tensor:
        """The cross-entropy of recognising garbled words. Known words are never corrected."""
        model, rng = self.model, random.Random(batch.seed)
        sentences, asked, answers = [words_of(text) for text in batch.texts], [], []
        for row, words in enumerate(sentences):
            for at, word in enumerate(words):
                if len(word) >= SHORTEST and rng.random() < self.options.noise:
                    words[at] = garble(word, rng)
                if model.is_strange(words[at]):
                    asked.append((row, at))
                    answers.append(model.classes.get(word, NO_WORD))
        if not asked:
            return model.sharpness * 0
        logits = model.word_logits(sentences, np.array(asked))
        return cross_entropy(logits, torch.tensor(answers, device=batch.device))
