"""Deriving a skeleton from a threat: which characters to merge or drop, so that edits vanish."""

import copy
import operator
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import takewhile

from textward.encoders.counting import Counts
from textward.encoders.portable.skeleton import Skeleton
from textward.threats.rules import Rule
from textward.threats.threat import Threat

_WORDS_MEASURED = 30_000

Pair = tuple[str, str]  # an edit's old and new text


def source_symbols(threat: Threat, counts: Counts) -> list[str]:
    """The characters whose edits an encoder serves: the texts', their other case, and their signs.

    Taking in every character that edits can reach would chain unrelated letters into one class.
    """
    symbols = [character for character, _ in counts.characters.most_common()]
    symbols += [other for it in symbols if len(other := it.swapcase()) == 1]
    rules = [rule for rule in threat.rules if rule.level == "char"]
    reached = (new for rule in rules for it in symbols for new in rule.alternatives(it))
    signs = [it for it in reached if len(it) == 1 and it.isascii() and not it.isalpha()]
    return list(dict.fromkeys([" ", *symbols, *signs]))


def edit_pairs(rule: Rule, symbols: Iterable[str]) -> Iterator[Pair]:
    """A rule's edits of these characters, and those of its table, but for swaps."""
    yield from (("", new) for new in rule.insert)
    for old in dict.fromkeys([*symbols, *rule.table]) if rule.level == "char" else ():
        yield from ((old, new) for new in (*rule.alternatives(old), *[""] * rule.delete))


def _shared_start(first: str, second: str) -> int:
    return sum(takewhile(bool, map(operator.eq, first, second)))


class _CharacterMap:
    """A skeleton that is being built, one equation `skeleton(old) == skeleton(new)` at a time."""

    def __init__(self, symbols: list[str]) -> None:
        self.images: dict[str, str] = {}
        self.squeeze = False
        self._mapped_to: defaultdict[str, set[str]] = defaultdict(set)
        self._rank = {symbol: at for at, symbol in enumerate(symbols)}

    def _image(self, text: str) -> str:
        return "".join([self.images.get(it, it) for it in text])

    def _replace(self, character: str, image: str) -> None:
        for source in {character, *self._mapped_to.pop(character, ())}:
            self.images[source] = self._image(source).replace(character, image)
            for it in image:
                self._mapped_to[it].add(source)

    def _dispensable(self, character: str) -> tuple[bool, bool, bool, int]:
        """Of two characters, the one with the larger key is read as the other."""
        rank = self._rank.get(character)
        return rank is None, not character.isspace(), not character.islower(), rank or 0

    def erase(self, old: str, new: str, only_unused: bool) -> None:
        """Give an edit's sides one skeleton if that can be done, with `only_unused` at no cost."""
        old, new = self._image(old), self._image(new)
        if old == new:
            return
        if len(old) == 1 and new == 2 * old:
            self.squeeze |= not only_unused
            return
        head = _shared_start(old, new)
        tail = _shared_start(old[head:][::-1], new[head:][::-1])
        sides = old[head : len(old) - tail], new[head : len(new) - tail]
        short, long = sorted(sides, key=lambda it: (len(it), list(map(self._dispensable, it))))
        if not short:
            steps = dict.fromkeys(long, "")
        elif len(long) == 1:
            steps = {long: short}
        else:
            steps = {short: long} if len(short) == 1 and short not in long else {}
        if not (only_unused and steps.keys() & self._rank.keys()):
            for character, image in steps.items():
                self._replace(character, image)


def ambiguity(skeleton: Skeleton, counts: Counts) -> float:
    """The share of the training words that vanish, or that a likelier word hides."""
    words = [it for it in counts.words.most_common(_WORDS_MEASURED) if any(map(str.isalpha, it[0]))]
    likeliest = Counter[str]()
    for word, count in reversed(words):
        likeliest[skeleton(word)] = count
    del likeliest[""]
    return 1 - likeliest.total() / max(sum(count for _, count in words), 1) if words else 0.0


def fold(threat: Threat, counts: Counts, most_ambiguity: float) -> Skeleton:
    """Erase each of the threat's rules in turn, unless that makes too many words ambiguous.

    Of a rule that cannot be erased, only the characters that the texts never use are folded.
    """
    symbols = source_symbols(threat, counts)
    characters, refused = _CharacterMap(symbols), []
    for rule in threat.rules:
        attempt = copy.deepcopy(characters)
        for pair in edit_pairs(rule, symbols):
            attempt.erase(*pair, only_unused=False)
        # A few training words say little, so a rule must also leave most letters apart.
        skeleton = Skeleton(attempt.images, attempt.squeeze)
        letters = {it.lower() for it in counts.characters if it.isalpha()}
        apart = len(set(map(skeleton, letters)) - {""})
        if ambiguity(skeleton, counts) <= most_ambiguity and 2 * apart >= len(letters):
            characters = attempt
        else:
            refused.append(rule)
    for pair in (pair for rule in refused for pair in edit_pairs(rule, symbols)):
        characters.erase(*pair, only_unused=True)
    return Skeleton(dict(sorted(characters.images.items())), characters.squeeze)
