"""Turning what a function or a service answers into rows of scores."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from textward.base.arrays import Floats
from textward.base.errors import InputError
from textward.data.dataset import matching_label, order_labels, without

LOG_OF_ZERO = -1e30

_NAME_THEM = "Name them with --labels a,b (in Python: labels=[...])."
_FORMS = "Return for each text a row of scores, one score, a label, or labels with their scores."

Named = dict[str, float]
# An answer in its plain form: none, a label, a label's number, one score, a row, or named scores.
Plain = str | int | float | list[float] | Named | None


def sigmoid_labels(name: str) -> tuple[str, str]:
    """The two classes of a model whose one output has this name."""
    return ("LABEL_0", "LABEL_1") if name == "LABEL_0" else (without(name), name)


def _plain(answer: Any) -> Plain:
    answer = answer.tolist() if hasattr(answer, "tolist") else answer
    if answer is None or isinstance(answer, str | int | float):
        return answer
    if isinstance(answer, Mapping):
        if {"label", "score"} <= answer.keys():
            return {str(answer["label"]): float(answer["score"])}
        if key := next((it for it in ("prediction", "label") if it in answer), None):
            return _plain(answer[key])
        return {str(name): float(score) for name, score in answer.items()}
    if len(answer) and isinstance(answer[0], Mapping):
        return {str(it["label"]): float(it["score"]) for it in answer}
    if len(answer) == 1 and not isinstance(answer[0], Real):
        return _plain(answer[0])
    return float(answer[0]) if len(answer) == 1 else list(map(float, answer))


def _plain_answers(answers: Any, count: int) -> list[Plain]:
    try:
        if hasattr(answers, "to_dict") and hasattr(answers, "columns"):  # a data frame
            rows = answers.to_numpy()
            answers = answers.to_dict("records") if rows.dtype == object else rows
        plain = list(map(_plain, answers))
    except (TypeError, ValueError, KeyError):
        raise InputError(f"The model answered {answers!r:.120}. {_FORMS}") from None
    if len(plain) != count:
        raise InputError(f"The model gave {len(plain)} answers for {count} texts. {_FORMS}")
    return plain


def _within_unit(values: Any) -> bool:
    return not ((np.asarray(values) < 0) | (np.asarray(values) > 1)).any()


class AnswerReader:
    """Reads a model's answers, whose form and labels it learns from the first of them.

    `labels` are those that the user or the model named. `likely` are the data's: a model that names
    only the label it gives may not have shown them all.
    """

    def __init__(
        self, first: Any, count: int, labels: Sequence[str], likely: Sequence[str]
    ) -> None:
        answers = [it for it in _plain_answers(first, count) if it is not None]
        if not (answers or labels):
            raise InputError(f"The model answered none of {count} texts. {_FORMS}")
        self.labels = tuple(map(str, labels))
        named = [it for it in answers if isinstance(it, dict)]
        lone = [it for it in answers if isinstance(it, float)]
        seen = {name for it in named for name in it}
        scores = [score for it in named for score in it.values()]
        # A label that is given alone, and with less than half, is the output of one sigmoid.
        self._one_score = bool(lone) or (len(seen) == 1 and min(scores) < 0.5)
        self._unit = _within_unit([*lone, *scores])
        seen |= {str(it) for it in answers if isinstance(it, str | Integral)}
        if self._one_score:
            self._name_sigmoid(seen, likely)
        elif seen and not self.labels:
            found = {matching_label(it, likely) for it in seen}
            known = None not in found and not (named and min(map(len, named)) > 1)
            self.labels = tuple(likely) if known else order_labels(seen)
        if len(set(self.labels)) < max(len(self.labels), 2):
            raise InputError(
                f"The model needs a distinct name for each of its classes. {_NAME_THEM}"
            )
        partial = len(self.labels) > 2 and any(len(it) < len(self.labels) for it in named)
        only_labels = all(isinstance(it, str | Integral) for it in answers)
        self.ranks_only = partial or only_labels

    def _name_sigmoid(self, seen: set[str], likely: Sequence[str]) -> None:
        """The score belongs to the second class."""
        if len(names := self.labels or tuple(seen)) == 1:
            self.labels = sigmoid_labels(names[0])
        elif not names and {it.casefold() for it in likely} in ({"0", "1"}, {"false", "true"}):
            self.labels = order_labels(likely)
        elif len(names) > 2:
            raise InputError(f"The model gives one score, so it has two classes. {_NAME_THEM}")
        elif seen == set(names[:1]) != {"LABEL_0"}:
            self.labels = self.labels[::-1]

    def _column(self, name: str | int) -> int:
        if (found := matching_label(str(name), self.labels)) is not None:
            return found
        if isinstance(name, int) and 0 <= name < len(self.labels):
            return int(name)
        raise InputError(
            f"The model answered {name!r:.60}, which is none of its labels "
            f"({', '.join(self.labels)}). {_NAME_THEM}"
        )

    def _row(self, answer: Plain) -> list[float]:
        size = len(self.labels)
        if answer is None:
            return [np.nan] * size
        if self._one_score and isinstance(answer, dict | int | float):
            score = next(iter(answer.values())) if isinstance(answer, dict) else answer
            return [1 - score if self._unit else 0, score]
        if isinstance(answer, str | int):
            column = self._column(answer)
            return [float(at == column) for at in range(size)]
        if isinstance(answer, dict):
            rest = 1 - sum(answer.values()) if size == 2 else 0.0
            row = [rest if self._unit else LOG_OF_ZERO] * size
            for name, score in answer.items():
                row[self._column(name)] = score
            return row
        if isinstance(answer, float) or len(answer) != size:
            raise InputError(
                f"The model gave scores of shape {np.shape(answer)} for a text. "
                f"Return a row of {size} scores for each text."
            )
        return answer

    def read(self, answers: Any, count: int) -> Floats:
        """One row for each of so many texts. A text with no answer gets NaN."""
        if getattr(answers, "shape", None) == (count, len(self.labels)) and isinstance(
            answers, np.ndarray
        ):
            scores = np.array(answers, np.float64)
        else:
            rows = list(map(self._row, _plain_answers(answers, count)))
            scores = np.array(rows, np.float64).reshape(count, len(self.labels))
        # A log-probability may be minus infinity, as long as some class is possible.
        possible = np.isfinite(scores).any(axis=1, keepdims=True)
        return np.where(possible & np.isneginf(scores), LOG_OF_ZERO, scores)
