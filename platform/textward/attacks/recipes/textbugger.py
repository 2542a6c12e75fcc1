"""The black-box `textbugger` attack (Li et al. 2019)."""

import random
from collections.abc import Generator
from typing import Any

import numpy as np
import regex

from textward.attacks.constraints import ConstrainedAttack, Span
from textward.attacks.search import Query, Request, Search, Target
from textward.threats.keyboards import KEYBOARDS
from textward.threats.rules import take_case
from textward.threats.space import Edit, with_edit
from textward.threats.words import WORD

_LEAST_COSINE = 0.8
_NEAREST_WORDS = 5
_LOOK_ALIKES = {"o": "0", "l": "1", "i": "1", "a": "@", "e": "3", "s": "5"}
_SENTENCE = regex.compile(r"\S.*?(?:[.!?]+(?=\s)|$)", regex.DOTALL)


def character_bugs(word: str, rng: random.Random) -> list[str]:
    """One each of insert, delete, swap and substitute, where the word is long enough."""
    bugs = []
    if len(word) > 1:
        at = rng.randrange(1, len(word))
        bugs.append(f"{word[:at]} {word[at:]}")
    if len(word) > 2:
        at = rng.randrange(1, len(word) - 1)
        bugs.append(word[:at] + word[at + 1 :])
    if pairs := [at for at in range(1, len(word) - 2) if word[at] != word[at + 1]]:
        at = rng.choice(pairs)
        bugs.append(word[:at] + word[at + 1] + word[at] + word[at + 2 :])
    keys = KEYBOARDS["keyboard_all"]
    if letters := [at for at, letter in enumerate(word) if letter.lower() in keys]:
        at = rng.choice(letters)
        letter = word[at].lower()
        looks_alike = letter in _LOOK_ALIKES and rng.random() < 0.5
        new = _LOOK_ALIKES[letter] if looks_alike else rng.choice(keys[letter])
        bugs.append(word[:at] + take_case(new, word[at]) + word[at + 1 :])
    return bugs


class TextBugger(ConstrainedAttack):
    name = "textbugger"

    def _sentences(self, target: Target) -> Generator[Request, Any, list[Span]]:
        """Those that support the label most, each scored alone, come first."""
        spans = [match.span() for match in _SENTENCE.finditer(target.text)]
        if not 1 < len(spans) <= target.left // 4:
            return [(0, len(target.text))]
        size = len(target.text)
        answer = yield Query([(Edit(0, start, ""), Edit(end, size, "")) for start, end in spans])
        return [spans[at] for at in np.argsort(-answer.odds, kind="stable")]

    def _bug(self, target: Target, span: Span) -> Generator[Request, Any, bool]:
        """Take the bug that helps most and keeps the meaning. False if none keeps it."""
        word = target.text[slice(*span)]
        bugs = [*character_bugs(word, target.rng), *self.synonyms(word)[:_NEAREST_WORDS]]
        candidates = [with_edit(target.result, Edit(*span, bug)) for bug in dict.fromkeys(bugs)]
        if not candidates:
            return True
        answer = yield Query(candidates)
        order = np.lexsort((answer.odds, ~answer.flips))
        helping = [at for at in order if answer.flips[at] or answer.odds[at] < target.odds]
        for at in helping:
            (cosine,) = yield self.similarity([(target.text, target.spell(candidates[at]))])
            if cosine >= _LEAST_COSINE:
                target.settle(candidates[at], answer.odds[at], answer.flips[at])
                return True
        return not (helping and target.result)

    def search(self, target: Target) -> Search:
        for start, end in (yield from self._sentences(target)):
            words = [match.span() for match in WORD.finditer(target.text, start, end)]
            for span in (yield from self.by_importance(target, words)):
                if len(target.result) == target.space.delta:
                    return
                if not (yield from self._bug(target, span)) or target.fooled:
                    return
