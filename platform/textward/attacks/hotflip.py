"""The `hotflip` attack: follow the gradient, one substitution at a time, within the table."""

from collections.abc import Sequence

import numpy as np

from textward.attacks.flips import flip_once
from textward.verifiers.method import (
    OUT_OF_QUERIES,
    SEARCH_ENDED,
    Case,
    ConvMethod,
    Finding,
    fooled,
    texts_and_labels,
)


class HotFlip(ConvMethod):
    """Each flip costs one query, which also gives the gradient for the next."""

    name = "hotflip"
    proves = False

    def examine(self, cases: Sequence[Case]) -> list[Finding]:
        model = self.setting.conv
        texts, labels = texts_and_labels(cases)
        lattice = self.setting.aligner.lattice(texts)
        weights = model.weights(lattice.symbols)
        findings = [Finding(reason=SEARCH_ENDED) for _ in cases]
        rows, choices = list(range(len(cases))), np.zeros_like(lattice.kinds)
        for spent in range(self.setting.threat.delta):
            for row in rows:
                if cases[row].queries <= spent:
                    findings[row].reason = OUT_OF_QUERIES
            able = np.array([row for row in rows if cases[row].queries > spent], np.int64)
            rows = flip_once(weights, lattice, able, labels, choices).tolist()
            trials = [(cases[r], lattice.edits(r, choices[lattice.positions(r)])) for r in rows]
            for row, (_, edits), flipped in zip(rows, trials, fooled(model, trials), strict=True):
                findings[row].queries += 1
                findings[row].witness = edits if flipped else None
            rows = [row for row in rows if findings[row].witness is None]
            if not rows:
                break
        return findings
