"""The `random` attack: members of the space, drawn uniformly and never twice."""

from collections.abc import Iterator
from itertools import islice

from textward.attacks.driver import Attack
from textward.attacks.search import Search, Target
from textward.threats.space import Edits


def _shuffled(target: Target) -> Iterator[Edits]:
    """A Fisher-Yates shuffle that stores only the ranks it has moved."""
    count, moved = target.space.count(), dict[int, int]()
    for first in range(1, count):
        pick = target.rng.randrange(first, count)
        yield target.space.edits_at(moved.get(pick, pick))
        moved[pick] = moved.get(first, first)


class RandomSearch(Attack):
    name = "random"

    def search(self, target: Target) -> Search:
        yield from target.explore(islice(_shuffled(target), target.left))
