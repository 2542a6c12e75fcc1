"""The exact minimum of a linear function of the pooled features, under substitutions.

The function is a sum over windows, and a window sees `width` symbols, so the minimum is a
shortest path. A *pattern* is the choices at the last `width - 1` positions; a *state* is a pattern
with the number of edits spent before it. Only states within the budget exist. Patterns and windows
are always listed in lexicographic order, oldest position first, which lets the recursion step
through both with counters in place of a hash table.
"""

from dataclasses import dataclass

import numpy as np

from textward.base.arrays import Floats, Ints, inlined, kernel
from textward.models.conv import Weights
from textward.verifiers.lattice import Lattice

_SMALL = 200_000


@dataclass(frozen=True)
class Minima:
    values: Floats  # [text, k]: the minimum with exactly k edits, infinite where there is none
    choices: Ints  # [k, position]: what reaches it
    budgets: Ints  # [text]: the largest budget that fitted the state limit


@inlined
def _count_patterns(by_edits: Floats, counts: Ints, first: int, size: int, budget: int) -> float:
    """How many patterns over `size` positions have each number of edits. Floats cannot overflow."""
    top = min(size, budget)
    for edits in range(len(by_edits)):
        by_edits[edits] = 0.0
    by_edits[0] = 1.0
    for position in range(first, first + size):
        for edits in range(top, 0, -1):
            by_edits[edits] += by_edits[edits - 1] * (counts[position] - 1)
    total = 0.0
    for edits in range(top + 1):
        total += by_edits[edits]
    return total


@kernel
def _measure(counts: Ints, width: int, budget: int, cheap: int) -> tuple[float, float, float]:
    """States in all, the most windows at a position, and the most patterns of half a window."""
    widest, steps = float(counts.max()), len(counts) - width + 2
    ceiling = widest**width * (budget + 1) * steps
    if ceiling <= cheap:  # small enough to allocate without a count
        return ceiling, widest**width, widest ** ((width + 1) // 2)
    by_edits = np.empty(width + 1)
    states, windows, halves = budget + 1.0, 1.0, 1.0
    for first in range(len(counts) - width + 1):
        windows = max(windows, _count_patterns(by_edits, counts, first, width, budget))
        half = (width + 1) // 2
        halves = max(halves, _count_patterns(by_edits, counts, first, half, budget))
        last = first + half
        halves = max(halves, _count_patterns(by_edits, counts, last, width - half, budget))
        _count_patterns(by_edits, counts, first + 1, width - 1, budget)
        for edits in range(min(width - 1, budget) + 1):
            states += by_edits[edits] * (budget + 1 - edits)
    return states, windows, halves


@inlined
def _sum_half(
    sums: Floats,
    spent: Ints,
    tables: Floats,
    options: Ints,
    firsts: Ints,
    counts: Ints,
    window: int,
    low: int,
    high: int,
    budget: int,
) -> int:
    """Add the rows at offsets `low` to `high` to sums[0], and list the result for each pattern."""
    channels = tables.shape[2]
    for offset in range(low, high):
        symbol = options[firsts[window + offset]]
        for c in range(channels):
            sums[0, c] += tables[symbol, offset, c]
    spent[0] = 0
    size = 1
    for offset in range(high - 1, low - 1, -1):  # the last one added is the most significant
        first, known = firsts[window + offset], size
        old = options[first]
        for choice in range(1, counts[window + offset]):
            new = options[first + choice]
            for source in range(known):
                if spent[source] < budget:
                    spent[size] = spent[source] + 1
                    for c in range(channels):
                        change = tables[new, offset, c] - tables[old, offset, c]
                        sums[size, c] = sums[source, c] + change
                    size += 1
    return size


@kernel
def _solve_text(
    tables: Floats,
    bias: Floats,
    direction: Floats,
    options: Ints,
    firsts: Ints,
    counts: Ints,
    budget: int,
    sizes: tuple[float, float, float],
    values: Floats,
    choices: Ints,
) -> None:
    width, channels = tables.shape[1:]
    zero = tables.dtype.type(0)
    length, half = len(counts) - width + 1, (width + 1) // 2
    overhang = width // 2  # how far a window reaches past its centre
    states, most, halves = int(sizes[0]), int(sizes[1]) + 1, int(sizes[2])
    left, right = (
        np.empty((halves, channels), tables.dtype),
        np.empty((halves, channels), tables.dtype),
    )
    left_spent, right_spent = np.empty(halves, np.int64), np.empty(halves, np.int64)
    affordable = np.empty(halves, np.int64)
    scores = np.zeros(most + 1)
    # The states of all positions lie in one row; those of a pattern start at its `slot`.
    best = np.empty(states)
    parent, taken = np.empty(len(best), np.int32), np.empty(len(best), np.int32)
    spent, slot = np.zeros(most, np.int64), np.zeros(most, np.int64)
    next_spent, next_slot = np.zeros(most, np.int64), np.zeros(most, np.int64)

    # Step t takes in the text's position t. The first windows end too early to have a centre.
    patterns, used = 1, budget + 1
    best[:used] = np.inf
    best[0] = 0.0
    for window in range(length):
        if window >= overhang:
            for c in range(channels):
                left[0, c] = bias[c]
                right[0, c] = zero
            lefts = _sum_half(
                left, left_spent, tables, options, firsts, counts, window, 0, half, budget
            )
            rights = _sum_half(
                right, right_spent, tables, options, firsts, counts, window, half, width, budget
            )
            listed = 0
            for i in range(lefts):
                if left_spent[i] == budget:
                    affordable[0], partners = 0, 1
                else:
                    partners = 0
                    for j in range(rights):
                        affordable[partners] = j
                        partners += left_spent[i] + right_spent[j] <= budget
                for pair in range(0, partners, 2):  # two at a time share the loads
                    j, k = affordable[pair], affordable[min(pair + 1, partners - 1)]
                    one, two = zero, zero
                    for c in range(channels):
                        a, b = left[i, c] + right[j, c], left[i, c] + right[k, c]
                        one += direction[c] * (zero if a < zero else a)
                        two += direction[c] * (zero if b < zero else b)
                    scores[listed + pair], scores[listed + pair + 1] = one, two
                listed += partners

        # The patterns that leave the oldest position alone come first, and make the new list.
        newest, others = counts[window + width - 1], counts[window] - 1
        listed, made, pattern, covered = 0, 0, 0, 0
        while covered < patterns:
            room = spent[pattern] < budget
            covered += 1 + others * room
            for choice in range(newest if room else 1):
                inside, score = spent[pattern] + (choice > 0), scores[listed]
                next_spent[made], next_slot[made] = inside, used
                source, past = slot[pattern], used + budget + 1 - inside
                while used < past:
                    best[used], parent[used], taken[used] = best[source] + score, source, choice
                    used, source = used + 1, source + 1
                listed, made = listed + 1, made + 1
            pattern += 1
        # The others drop an edit. They meet the new patterns that have room for it, in turn.
        target = -1
        for edited in range(pattern, patterns):
            for choice in range(newest if spent[edited] < budget else 1):
                target = target + 1 if target + 1 < made else 0
                while next_spent[target] == budget:
                    target = target + 1 if target + 1 < made else 0
                source, state, score = slot[edited], next_slot[target] + 1, scores[listed]
                past = state + budget + 1 - spent[edited] - (choice > 0)
                while state < past:
                    value, known, via = best[source] + score, best[state], parent[state]
                    best[state] = value if value < known else known
                    parent[state] = np.int32(source) if value < known else via
                    state, source = state + 1, source + 1
                listed += 1
        patterns = made
        spent, next_spent = next_spent, spent
        slot, next_slot = next_slot, slot

    text_length = choices.shape[1]
    for edits in range(budget + 1):
        state = -1
        for pattern in range(patterns):
            if spent[pattern] <= edits:
                candidate = slot[pattern] + edits - spent[pattern]
                if best[candidate] < (best[state] if state >= 0 else np.inf):
                    state = candidate
        if state >= 0:
            values[edits] = best[state] / max(text_length, 1)
            for position in range(text_length + overhang - 1, -1, -1):
                if position < text_length:
                    choices[edits, position] = taken[state]
                state = parent[state]


@kernel
def _solve(
    tables: Floats,
    bias: Floats,
    directions: Floats,
    kinds: Ints,
    starts: Ints,
    option_starts: Ints,
    options: Ints,
    rows: Ints,
    budgets: Ints,
    max_states: int,
    values: Floats,
    choices: Ints,
) -> None:
    width, cheap = tables.shape[1], min(_SMALL, max_states // len(bias))
    for index, row in enumerate(rows):
        start, end = starts[row], starts[row + 1]
        padded = end - start + width - 1 + width // 2
        firsts, counts = np.zeros(padded, np.int64), np.ones(padded, np.int64)
        sites = 0
        for position in range(start, end):
            place, kind = position - start + width - 1, kinds[position]
            firsts[place] = option_starts[kind]
            counts[place] = option_starts[kind + 1] - option_starts[kind]
            sites += counts[place] > 1
        budget = min(budgets[index], sites)
        sizes = _measure(counts, width, budget, cheap)
        while budget and max(sizes[0], sizes[1], sizes[2] * len(bias)) > max_states:
            budget -= 1
            budgets[index] = budget
            sizes = _measure(counts, width, budget, cheap)
        mine = choices[:, start:end]
        direction = directions[index]
        _solve_text(
            tables, bias, direction, options, firsts, counts, budget, sizes, values[index], mine
        )


def minimise(
    weights: Weights, lattice: Lattice, rows: Ints, directions: Floats, delta: int, max_states: int
) -> Minima:
    """Minimise `directions[i] @ pooled` over the space of the text `rows[i]`, for every budget."""
    tables = weights.tables
    if tables.shape[1] == 1:  # a pattern needs a position: add one that weighs nothing
        tables = np.concatenate([tables, np.zeros_like(tables)], axis=1)
    top = min(delta, int(lattice.lengths.max(initial=0)))
    values = np.full((len(rows), top + 1), np.inf)
    choices = np.zeros((top + 1, len(lattice.kinds)), np.int64)
    budgets = np.full(len(rows), delta)
    directions = np.ascontiguousarray(directions, tables.dtype)
    limit = min(max_states, np.iinfo(np.int32).max)
    _solve(tables, weights.bias, directions, *lattice.arrays, rows, budgets, limit, values, choices)
    return Minima(values, choices, budgets)
