"""Counts over an audit's examples, and the signs that a figure means less than it seems to."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from textward.evaluation.metrics import Confusion
from textward.evaluation.results import Example

_SWAP_GAIN = 0.2  # of all texts
_MOST_CLASSES = 1000


class Census:
    def __init__(self) -> None:
        self.verdicts: Counter[str] = Counter()
        self.clean: Confusion = Counter()
        self.attacked: Confusion = Counter()
        self.truncated = self.trivial_certificates = self.untried = 0
        self.space_size = {"largest": 0, "total": 0}
        self._uneditable = 0
        self._reasons: Counter[str | None] = Counter()

    def add(self, rows: Iterable[Example]) -> None:
        for row in rows:
            self.verdicts[row.verdict] += 1
            self.clean[row.label, row.prediction] += 1
            self.attacked[row.label, row.witness_prediction or row.prediction] += 1
            self.truncated += row.truncated
            self.untried += row.untried
            self.space_size["largest"] = max(self.space_size["largest"], row.space_size)
            self.space_size["total"] += row.space_size
            if row.space_size == 1:
                self._uneditable += 1
                self.trivial_certificates += row.verdict == "certified"
            if row.verdict == "unknown":
                self._reasons[row.reason] += 1

    def _classes(self) -> tuple[Counter[object], Counter[object]]:
        """How often each is the label, and how often the prediction."""
        labels, predictions = Counter[object](), Counter[object]()
        for (label, prediction), count in self.clean.items():
            labels[label] += count
            predictions[prediction] += count
        return labels, predictions

    @property
    def constant(self) -> bool:
        labels, predictions = self._classes()
        return len(predictions) == 1 and len(labels) > 1

    def _better_labelling(self) -> Iterator[str]:
        """Warn if the predictions would fit far better, and not by chance, under other labels."""
        labels, predictions = self._classes()
        names = [it for it in labels | predictions if it is not None]
        right = sum(self.clean[it, it] for it in names)
        if self.constant or right > (1 - _SWAP_GAIN) * labels.total() or len(names) > _MOST_CLASSES:
            return
        from scipy.optimize import linear_sum_assignment  # these take half a second
        from scipy.stats import binomtest

        counts = np.array([[self.clean[label, it] for it in names] for label in names])
        rows, columns = linear_sum_assignment(counts + np.eye(len(names)) / 2, maximize=True)
        moved = [(row, column) for row, column in zip(rows, columns, strict=True) if row != column]
        gained, lost = (int(sum(counts[it[0], it[end]] for it in moved)) for end in (1, 0))
        if gained - lost < _SWAP_GAIN * labels.total():
            return
        if binomtest(gained, gained + lost, alternative="greater").pvalue < 0.01:
            pairs = ", ".join(f"{names[row]!r} as {names[column]!r}" for row, column in moved[:6])
            yield (
                f"The labels look swapped: the model gets {right} of {labels.total()} texts right, "
                f"and would get {right + gained - lost} by reading {pairs}. Check the order of the "
                "model's labels, or correct it with --label-map."
            )

    def warnings(self) -> Iterator[str]:
        total, (labels, predictions) = self.verdicts.total(), self._classes()
        ((favourite, count),) = predictions.most_common(1)
        lopsided = count >= 0.98 * total and labels[favourite] <= 0.9 * total and total > 1
        if self.constant or lopsided:
            yield (
                f"The model predicts {favourite!r} for {count} of {total} texts. A constant model "
                "is robust without being useful: check its training."
            )
        yield from self._better_labelling()
        if self._uneditable > total / 2:
            yield (
                f"The threat allows no edit in {self._uneditable} of {total} texts, so their "
                "robustness is trivial. Check that the table fits the data."
            )
        if self.truncated:
            yield (
                f"{self.truncated} of {total} texts are longer than the model reads. "
                "Their verdicts concern the model as it is, truncation included."
            )
        if failed := predictions[None]:
            yield (
                f"{failed} of {total} texts got scores that are not finite, "
                "and count as misclassified."
            )
        if self.untried:
            yield (
                f"No attack searched {self.untried} of {total} texts, so the upper figure says "
                "nothing of them, and rankings and checks count them as lost. Add an attack such "
                "as greedy, with queries to spend."
            )
        for reason, count in self._reasons.most_common():
            yield (
                f"{count} of {total} texts are unknown, and count as robust in the upper figure "
                f"only ({reason})."
            )
