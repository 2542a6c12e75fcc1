"""How edits move the pooled features of one text.

Take a member's edits from left to right. What an edit adds to the pooled vector, its *gain*,
depends only on the earlier edits that share a window with it. So a member's pooled vector is the
clean one plus one gain for each edit, exactly, and there is one gain for each *group*: a set of
edits inside one window, of which the last is the one that gains.

Groups form a tree. Group e is the lone edit e; a group's children add one later edit each, and lie
side by side. Smaller groups come first.
"""

from typing import NamedTuple

import numpy as np

from textward.base.arrays import Floats, Ints, offsets
from textward.base.compiling import kernel
from textward.models.conv import Weights
from textward.models.conv_kernels import relu, sum_window
from textward.verifiers.lattice import Lattice


class Singles(NamedTuple):
    """A text's single edits, from left to right."""

    positions: Ints
    choices: Ints
    symbols: Ints
    firsts: Ints  # for each position, and `width` past the end: its first edit


class Groups(NamedTuple):
    last: Ints  # the edit that gains
    children: Ints  # the first child, which adds the first edit of the next position
    by_size: Ints  # the groups of r edits lie from by_size[r - 1] to by_size[r]
    gains: Floats  # [group, channel]


def single_edits(lattice: Lattice, row: int, width: int) -> Singles:
    kinds = lattice.kinds[lattice.positions(row)]
    counts = np.diff(lattice.option_starts)[kinds] - 1
    firsts = offsets(np.concatenate([counts, np.zeros(width, np.int64)]))
    positions = np.repeat(np.arange(len(kinds)), counts)
    choices = np.arange(len(positions)) - firsts[positions] + 1
    symbols = lattice.options[lattice.option_starts[kinds[positions]] + choices]
    return Singles(positions, choices, symbols, firsts)


@kernel
def count_groups(firsts: Ints, width: int, budget: int) -> Floats:
    """How many groups have at most r edits, for r from 0 to `budget`. Floats cannot overflow."""
    totals = np.zeros(budget + 1)
    for position in range(len(firsts) - width):
        ways = np.zeros(budget + 1)
        ways[1] = firsts[position + 1] - firsts[position]
        for later in range(position + 1, position + width):
            for size in range(min(budget, width), 1, -1):
                ways[size] += ways[size - 1] * (firsts[later + 1] - firsts[later])
        totals += ways
    return np.cumsum(totals)


@kernel
def _fill(tables: Floats, bias: Floats, ids: Ints, edits: Singles, groups: Groups) -> None:
    positions, _, symbols, firsts = edits
    last, children, by_size, gains = groups
    (width, channels), length = tables.shape[1:], len(ids)
    left, share = (width - 1) // 2, 1 / max(len(ids), 1)
    clean = np.empty((length, channels))
    for centre in range(length):
        sum_window(clean[centre], tables, bias, ids, centre - left, 0, length)
    moves = np.empty((len(positions), width, channels))
    for edit, position in enumerate(positions):
        for offset in range(width):
            for c in range(channels):
                old = tables[ids[position], offset, c]
                moves[edit, offset, c] = tables[symbols[edit], offset, c] - old
    edited = clean.copy()  # the windows with the parent's edits in place
    parents, leftmost = np.empty(len(last), np.int64), np.empty(len(last), np.int64)
    made = 0
    for parent in range(-1, by_size[-2]):  # -1 is the empty group
        begin, past, low, high = 0, len(positions), 0, 0
        if parent >= 0:
            at = positions[last[parent]]
            begin, past = firsts[at + 1], firsts[leftmost[parent] + width]
            children[parent] = made
            if begin == past:
                continue
            # The windows that a child shares with the parent; those further right are clean.
            low, high = max(at + 1 + left - width + 1, 0), min(at + left + 1, length)
        for centre in range(low, high):
            for c in range(channels):
                edited[centre, c] = clean[centre, c]
        member = parent
        while member >= 0:
            edit = last[member]
            for centre in range(low, min(high, positions[edit] + left + 1)):
                offset = positions[edit] + left - centre
                for c in range(channels):
                    edited[centre, c] += moves[edit, offset, c]
            member = parents[member]
        for edit in range(begin, past):
            at = positions[edit]
            last[made], parents[made] = edit, parent
            leftmost[made] = leftmost[parent] if parent >= 0 else at
            for centre in range(max(at + left - width + 1, 0), min(at + left + 1, length)):
                offset = at + left - centre
                if centre < high:
                    for c in range(channels):
                        z = edited[centre, c]
                        after = relu(z + moves[edit, offset, c], 0.0)
                        gains[made, c] += share * (after - relu(z, 0.0))
                else:
                    for c in range(channels):
                        z = clean[centre, c]
                        after = relu(z + moves[edit, offset, c], 0.0)
                        gains[made, c] += share * (after - relu(z, 0.0))
            made += 1


def find_groups(weights: Weights, ids: Ints, edits: Singles, by_size: Ints) -> Groups:
    """`by_size` is what `count_groups` gave, up to the budget wanted."""
    total = by_size[-1]
    last, children = np.zeros(total, np.int64), np.zeros(total, np.int64)
    groups = Groups(last, children, by_size, np.zeros((total, len(weights.bias))))
    _fill(weights.tables, weights.bias, ids, edits, groups)
    return groups


@kernel
def least_remaining(
    values: Floats, sign: float, last: Ints, by_size: Ints, positions: Ints, length: int
) -> Floats:
    """Bound sums of `sign` times `values` from below: a row for each group, and any columns.

    Entry [p, j] bounds what the edits after the j-th can add at the positions from p on; so [0, 0]
    bounds a whole member. The j-th edit's group has at most j edits, and no two edits share a
    position: the bound takes the best group of each position, and ignores whether they agree.
    """
    budget, columns = len(by_size) - 1, values.shape[1]
    best = np.full((length, columns), np.inf)
    least = np.zeros((length + 1, budget + 1, columns))
    levels = np.empty((budget, length, columns))
    for size in range(budget):
        for group in range(by_size[size], by_size[size + 1]):
            at = positions[last[group]]
            for c in range(columns):
                value, known = sign * values[group, c], best[at, c]
                best[at, c] = known if known <= value else value
        for at in range(length):
            for c in range(columns):
                levels[size, at, c] = best[at, c]
    for at in range(length - 1, -1, -1):
        for spent in range(budget):
            for c in range(columns):
                take, skip = (
                    levels[spent, at, c] + least[at + 1, spent + 1, c],
                    least[at + 1, spent, c],
                )
                least[at, spent, c] = skip if skip <= take else take
    return least
