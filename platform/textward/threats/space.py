"""Every text that a threat allows for one original: counted, ranked, sampled and tested."""

import random
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice
from typing import NamedTuple


class Site(NamedTuple):
    """A span of the original and what may replace it. An empty span takes insertions."""

    start: int
    end: int
    alternatives: tuple[str, ...]


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str


Edits = tuple[Edit, ...]  # from left to right


def single_edits(sites: Iterable[Site]) -> list[Edit]:
    return [Edit(start, end, new) for start, end, others in sites for new in others]


def clashes(edits: Edits, edit: Edit) -> bool:
    return any(edit.start < other.end and other.start < edit.end for other in edits)


def with_edit(edits: Edits, edit: Edit) -> Edits:
    """An insertion goes after those already in its gap."""
    return tuple(sorted((*edits, edit), key=lambda it: it[:2]))


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    pieces, copied = [], 0
    for start, end, replacement in edits:
        pieces += [text[copied:start], replacement]
        copied = end
    return "".join([*pieces, text[copied:]])


class Space:
    """The original with at most `delta` edits that do not overlap.

    Members are ranked by their number of edits, then from left to right; rank 0 is the original.
    Several insertions may share a gap. Members are lists of edits, so with insertions, deletions
    or swaps two of them can spell the same text.
    """

    def __init__(self, text: str, find_sites: Callable[[str], list[Site]], delta: int) -> None:
        self.text = text
        self.delta = delta
        self._find_sites = find_sites

    @cached_property
    def sites(self) -> list[Site]:
        """Sorted by start, then by end."""
        return self._find_sites(self.text)

    @cached_property
    def _following(self) -> list[int]:
        """For each site, the first one that the next edit may use."""
        starts = [site.start for site in self.sites]
        return [
            index if start == end else bisect_left(starts, end)
            for index, (start, end, _) in enumerate(self.sites)
        ]

    @cached_property
    def _ways(self) -> list[list[int]]:
        """ways[k][i]: how many lists of exactly k edits use only the sites from i on."""
        backwards = [
            (len(site.alternatives), following)
            for site, following in zip(self.sites[::-1], self._following[::-1], strict=True)
        ]
        ways = [[1] * (len(self.sites) + 1)]
        while len(ways) <= self.delta and ways[-1][0]:
            rest = ways[-1]
            starting_at = [choices * rest[following] for choices, following in backwards]
            ways.append(list(accumulate(starting_at, initial=0))[::-1])
        return ways

    def count(self, delta: int | None = None) -> int:
        """How many members have at most `delta` edits, the original included."""
        return sum(ways[0] for ways in self._ways[: None if delta is None else delta + 1])

    def edits_at(self, rank: int) -> Edits:
        return tuple(self._edit(*choice) for choice in self._unrank(rank))

    def _edit(self, site: int, alternative: int) -> Edit:
        start, end, alternatives = self.sites[site]
        return Edit(start, end, alternatives[alternative])

    def _unrank(self, rank: int) -> list[tuple[int, int]]:
        """The (site, alternative) of each edit of a member."""
        if not 0 <= rank < self.count():
            raise IndexError(f"rank {rank} lies outside a space of {self.count()} members")
        size = 0
        while rank >= self._ways[size][0]:
            rank -= self._ways[size][0]
            size += 1
        choices, first = [], 0
        for left in range(size, 0, -1):
            ways = self._ways[left]
            site = bisect_right(ways, rank - ways[first], first, key=int.__neg__) - 1
            rank -= ways[first] - ways[site]
            first = self._following[site]
            alternative, rank = divmod(rank, self._ways[left - 1][first])
            choices.append((site, alternative))
        return choices

    def _spell(
        self, head: str, copied: int, first: int, left: int, resume: Sequence[tuple[int, int]]
    ) -> Iterator[str]:
        """`head` plus the original from `copied` with `left` more edits, starting at `resume`."""
        text, ways = self.text, self._ways[left]
        first, skipped = resume[0] if resume else (first, 0)
        resume = resume[1:]
        for index in range(first, len(self.sites)):
            if not ways[index]:
                return
            start, end, alternatives = self.sites[index]
            before = head + text[copied:start]
            for alternative in alternatives[skipped:]:
                if left == 1:
                    yield before + alternative + text[end:]
                else:
                    following = self._following[index]
                    yield from self._spell(before + alternative, end, following, left - 1, resume)
                    resume = ()
            skipped = 0

    def _members_from(self, rank: int) -> Iterator[str]:
        resume = self._unrank(rank)
        if not resume:
            yield self.text
        for size in range(max(len(resume), 1), len(self._ways)):
            yield from self._spell("", 0, 0, size, resume)
            resume = []

    def members(self, start: int = 0, stop: int | None = None) -> Iterator[str]:
        """The texts of the ranks from `start` up to `stop`, in constant memory."""
        if start >= self.count():
            return iter(())
        return islice(self._members_from(start), None if stop is None else max(stop - start, 0))

    def __iter__(self) -> Iterator[str]:
        return self.members()

    def sample(self, rng: random.Random) -> str:
        """One member, each as likely as any other."""
        return apply_edits(self.text, self.edits_at(rng.randrange(self.count())))

    def edits_for(self, candidate: str) -> Edits | None:
        """The fewest edits that spell `candidate`, or None if it is no member."""
        text = self.text
        # A state is (next site, characters of the original used, characters of candidate spelt).
        states: dict[tuple[int, int, int], Edits] = {(0, 0, 0): ()}
        for spent in range(self.delta + 1):
            for (_, used, spelt), edits in states.items():
                if text[used:] == candidate[spelt:]:
                    return edits
            reached: dict[tuple[int, int, int], Edits] = {}
            for (first, used, spelt), edits in states.items() if spent < self.delta else ():
                for index in range(first, len(self.sites)):
                    start, end, alternatives = self.sites[index]
                    if not candidate.startswith(text[used:start], spelt):
                        break
                    used, spelt = start, spelt + start - used
                    for new in alternatives:
                        if candidate.startswith(new, spelt):
                            state = (self._following[index], end, spelt + len(new))
                            reached.setdefault(state, (*edits, Edit(start, end, new)))
            states = reached
        return None

    def distance(self, candidate: str) -> int | None:
        """How many edits `candidate` takes at least, or None if it is no member."""
        edits = self.edits_for(candidate)
        return None if edits is None else len(edits)

    def __contains__(self, candidate: object) -> bool:
        return isinstance(candidate, str) and self.distance(candidate) is not None
