"""The `textfooler` attack (Jin et al. 2020)."""

import numpy as np

from textward.attacks.constraints import ConstrainedAttack, Span
from textward.attacks.english import is_stop_word, same_part_of_speech
from textward.attacks.gradients import moved
from textward.attacks.search import Query, Search, Target
from textward.threats.space import Edit, Edits, with_edit
from textward.threats.words import WORD

_WINDOW = 15  # words
# The authors bound the angle, at 0.5 and for short texts 0.9 radians.
_LEAST_COSINE, _LEAST_COSINE_SHORT = 0.878, 0.622


def _surroundings(current: str, span: Span) -> tuple[str, str, float]:
    """What stands before and after a word in its window, and the cosine that must be kept."""
    words = [match.span() for match in WORD.finditer(current)]
    if len(words) < _WINDOW:
        return current[: span[0]], current[span[1] :], _LEAST_COSINE_SHORT
    place = sum(end <= span[0] for _, end in words)
    first = min(max(place - _WINDOW // 2, 0), len(words) - _WINDOW)
    start, end = words[first][0], words[first + _WINDOW - 1][1]
    return current[start : span[0]], current[span[1] : end], _LEAST_COSINE


class TextFooler(ConstrainedAttack):
    name = "textfooler"

    def _replace(self, target: Target, span: Span, words: list[str]) -> Search:
        """Take the most similar synonym that flips the label, or else the best that helps.

        The encoder costs more than most models, so it sees only what would be taken.
        """
        made = target.result
        candidates: list[Edits] = [with_edit(made, Edit(*span, word)) for word in words]
        answer = yield Query(candidates)
        head, tail, least = _surroundings(target.spell(made), moved(made, *span))
        before = head + target.text[slice(*span)] + tail
        flipping = np.flatnonzero(answer.flips).tolist()
        helping = np.flatnonzero(~answer.flips & (answer.odds < target.odds))
        in_turn = [[at] for at in helping[np.argsort(answer.odds[helping], kind="stable")]]
        for group in filter(None, [flipping, *in_turn]):
            cosines = yield self.similarity((before, head + words[at] + tail) for at in group)
            if cosines.max() >= least:
                best = group[cosines.argmax()]
                target.settle(candidates[best], answer.odds[best], answer.flips[best])
                return

    def search(self, target: Target) -> Search:
        options = {
            match.span(): [
                it for it in self.synonyms(match[0]) if same_part_of_speech(match[0], it)
            ]
            for match in WORD.finditer(target.text)
            if not is_stop_word(match[0])
        }
        for span in (yield from self.by_importance(target, [it for it in options if options[it]])):
            if target.fooled or len(target.result) == target.space.delta:
                return
            yield from self._replace(target, span, options[span])
