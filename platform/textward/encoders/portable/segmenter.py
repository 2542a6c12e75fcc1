"""Reading a skeleton that has lost its spaces, by Viterbi's algorithm over the lexicon."""

import math

from textward.encoders.portable.lexicon import Lexicon
from textward.encoders.portable.skeleton import Skeleton

_START, _NUMBER, _UNKNOWN = -1, -2, -3  # stand where a word's number would
# The log probabilities of starting such a word, and of each of its characters.
_OPEN_WORDS = {_NUMBER: (-7.0, -2.5), _UNKNOWN: (-9.0, -3.3)}
_BEAM = 8.0  # a path that lies so far below the best at its place is given up
_SAME_KEY = 3  # so many words of one skeleton are tried
_NO_CONTEXT: tuple[dict[int, float], float] = ({}, 0.0)

# The score, the place and the word before, and the text that this step adds.
_Step = tuple[float, int, int, str]


class Segmenter:
    """Finds the likeliest words. Where runs are squeezed, two words may share a letter."""

    def __init__(self, lexicon: Lexicon, skeleton: Skeleton) -> None:
        self._lexicon, self._shares = lexicon, skeleton.squeeze
        self._digits = {skeleton(digit).lower(): digit for digit in "9876543210"}
        # Every start of a key, with the words that it completes.
        self._starts = {
            key[:end]: list[int]() for key in lexicon.by_key for end in range(1, len(key))
        } | {key: words[:_SAME_KEY] for key, words in lexicon.by_key.items()}

    def _words_at(self, key: str, start: int) -> list[tuple[int, list[int]]]:
        """The words that can start here, by their end."""
        found = []
        for end in range(start + 1, len(key) + 1):
            if (words := self._starts.get(key[start:end])) is None:
                break
            if words:
                found.append((end, words))
        return found

    def read(self, skeleton: str) -> list[str]:
        spellings, log_p, after = self._lexicon.words, self._lexicon.log_p, self._lexicon.after
        key = "".join(it.lower() if len(it.lower()) == 1 else it for it in skeleton)
        paths: list[dict[int, _Step]] = [{} for _ in range(len(key) + 1)]  # by end, then last word
        tops = [0.0] + [-math.inf] * len(key)
        paths[0][_START] = (0.0, 0, _START, "")

        def offer(end: int, word: int, step: _Step) -> None:
            if word not in paths[end] or step[0] > paths[end][word][0]:
                paths[end][word], tops[end] = step, max(tops[end], step[0])

        earlier: list[tuple[int, list[int]]] = []
        for at, character in enumerate(key):
            alive = [
                (step[0], last, *after.get(last, _NO_CONTEXT))
                for last, step in paths[at].items()
                if step[0] > tops[at] - _BEAM
            ]
            unseen, before = max([(score + rest, last) for score, last, _, rest in alive])
            here = self._words_at(key, at)
            for end, words in here + earlier if self._shares else here:
                for word in words if end > at else ():
                    best, previous = unseen + log_p[word], before
                    for score, last, seen, _ in alive:
                        if word in seen and score + seen[word] > best:
                            best, previous = score + seen[word], last
                    if best > tops[end] - _BEAM:
                        offer(end, word, (best, at, previous, spellings[word]))
            for kind, text in ((_NUMBER, self._digits.get(character)), (_UNKNOWN, skeleton[at])):
                if text:
                    (start, each), going_on = _OPEN_WORDS[kind], paths[at].get(kind)
                    best, previous = unseen + start, before
                    if going_on and going_on[0] > best:
                        best, previous = going_on[0], kind
                    offer(at + 1, kind, (best + each, at, previous, text))
            earlier = here
        pieces, at = [], len(key)
        word = max(paths[at], key=lambda it: paths[-1][it][0])
        while at:
            _, at, last, text = paths[at][word]
            pieces.append(text if word == last and word in _OPEN_WORDS else f" {text}")
            word = last
        return "".join(reversed(pieces)).split()
