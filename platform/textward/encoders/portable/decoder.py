"""The decoder, which finds the likeliest word of the lexicon that edits could have turned into one.

A set of words is an integer with one bit for each, so one step of the search serves all words.
"""

from collections.abc import Iterator, Sequence

from textward.encoders.portable.lexicon import Lexicon

LONGEST_WORD = 32


class _SameLength:
    """The lexicon's keys of one length. The lowest bit stands for the most frequent."""

    def __init__(self, keys: list[str], sources: dict[str, list[str]]) -> None:
        self.keys, self.all = keys, (1 << len(keys)) - 1
        self.holding: list[dict[str, int]] = []  # [place][character]: the keys that have it there
        self.giving: list[dict[str, int]] = []  # the keys in which one edit puts it there
        for column in map("".join, zip(*reversed(keys), strict=True)):
            zeros = dict.fromkeys(map(ord, set(column)), "0")
            holding = {chr(it): int(column.translate(zeros | {it: "1"}), 2) for it in zeros}
            self.holding.append(holding)
            self.giving.append(
                {new: sum(holding.get(it, 0) for it in olds) for new, olds in sources.items()}
            )

    def spelling(self, part: str, place: int, keys: int) -> int:
        """Those of the keys that hold `part` from this place on."""
        for holding, character in zip(self.holding[place:], part, strict=False):
            keys &= holding.get(character, 0)
        return keys if place + len(part) <= len(self.holding) else 0


class Decoder:
    """Picks the word of highest `log probability - penalty * edits`, within `reach` edits.

    `edits` are (old, new) pairs of skeletons, and `swap` allows exchanging adjacent characters.
    """

    def __init__(
        self,
        lexicon: Lexicon,
        edits: Sequence[tuple[str, str]],
        swap: bool,
        reach: int,
        penalty: float,
    ) -> None:
        self._lexicon, self._swap, self._reach, self._penalty = lexicon, swap, reach, penalty
        self._sources: dict[str, list[str]] = {}  # of one character, or of its deletion
        self._inserted = {new for old, new in edits if not old and len(new) == 1}
        self._longer = [(old, new) for old, new in edits if max(len(old), len(new)) > 1]
        for old, new in dict.fromkeys(edits):
            if len(old) == 1 and len(new) <= 1:
                self._sources.setdefault(new, []).append(old)
        growth = [0, *(len(new) - len(old) for old, new in edits)]
        self._shrinks, self._grows = -min(growth), max(growth)
        self._only_substitutes = not (swap or self._longer or self._shrinks or self._grows)
        self._keys: dict[int, list[str]] = {}
        for key in lexicon.by_key:
            self._keys.setdefault(len(key), []).append(key)
        self._groups: dict[int, _SameLength] = {}

    def _other_steps(
        self, group: _SameLength, seen: str, at: int, place: int, keys: int
    ) -> Iterator[tuple[int, int, int]]:
        """The edits here that are no plain substitution, as (next `at`, next `place`, keys)."""
        if place < len(group.giving):
            yield at, place + 1, keys & group.giving[place].get("", 0)
        if seen[at : at + 1] in self._inserted:
            yield at + 1, place, keys
        if self._swap and at + 1 < len(seen):
            yield at + 2, place + 2, group.spelling(seen[at + 1] + seen[at], place, keys)
        for old, new in self._longer:
            if seen.startswith(new, at):
                yield at + len(new), place + len(old), group.spelling(old, place, keys)

    def _sources_by_edits(self, group: _SameLength, seen: str) -> Iterator[int]:
        """For each number of edits from 0: the keys that so many can turn into `seen`."""
        length, holding, giving = len(group.holding), group.holding, group.giving
        # A state is a place in `seen` and one in the key. Those with one difference are one lane.
        lanes = {0: {0: group.all}}
        for left in range(self._reach, -1, -1):
            following: dict[int, dict[int, int]] = {}
            found = 0
            for shift, entering in lanes.items():
                if not -left * self._shrinks <= len(seen) + shift - length <= left * self._grows:
                    continue
                keys, last, substituted = 0, max(entering), following.setdefault(shift, {})
                for at in range(min(entering), min(len(seen), length - shift) + 1):
                    keys, place = keys | entering.get(at, 0), at + shift
                    if not keys:
                        if at > last:
                            break
                        continue
                    if left and not self._only_substitutes:
                        for to, next_place, some in self._other_steps(group, seen, at, place, keys):
                            if some:
                                lane = following.setdefault(next_place - to, {})
                                lane[to] = lane.get(to, 0) | some
                    if at == len(seen) or place == length:
                        found |= keys if at == len(seen) and place == length else 0
                    else:
                        if left and (some := keys & giving[place].get(seen[at], 0)):
                            substituted[at + 1] = substituted.get(at + 1, 0) | some
                        keys &= holding[place].get(seen[at], 0)
            yield found
            lanes = {shift: entering for shift, entering in following.items() if entering}

    def decode(self, seen: str) -> tuple[float, int] | None:
        """The best word's score and number, or None if no word is within reach."""
        lexicon, best = self._lexicon, None
        shortest, longest = (
            len(seen) - self._reach * self._grows,
            len(seen) + self._reach * self._shrinks,
        )
        for length in range(max(shortest, 1), min(longest, LONGEST_WORD) + 1):
            if length not in self._keys:
                continue
            if length not in self._groups:
                self._groups[length] = _SameLength(self._keys[length], self._sources)
            group = self._groups[length]
            for edits, found in enumerate(self._sources_by_edits(group, seen)):
                if found:
                    word = lexicon.by_key[group.keys[(found & -found).bit_length() - 1]][0]
                    ranked = lexicon.log_p[word] - self._penalty * edits, -edits, -word
                    best = max(best or ranked, ranked)
        return best and (best[0], -best[2])
