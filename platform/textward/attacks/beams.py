"""Extending a beam of edited texts by one edit."""

from collections.abc import Iterator, Sequence

import numpy as np

from textward.base.arrays import Floats
from textward.threats.space import Edit, Edits, with_edit

Beam = list[tuple[Edits, float]]  # texts and their log odds


def extensions(
    beam: Beam, options: Sequence[Edit], changes: Floats
) -> Iterator[tuple[Edits, int, int]]:
    """Distinct (edits, parent, option), the most promising first. `changes` is [parent, option]."""
    promise = np.array([[odds] for _, odds in beam]) + changes
    seen = set()
    for flat in np.argsort(promise, axis=None, kind="stable")[: np.isfinite(promise).sum()]:
        parent, option = divmod(int(flat), len(options))
        edits = with_edit(beam[parent][0], options[option])
        if edits not in seen:
            seen.add(edits)
            yield edits, parent, option


def best_of(tried: Beam, width: int) -> Beam:
    return sorted((it for it in tried if np.isfinite(it[1])), key=lambda it: it[1])[:width]
