"""The words that a model leans on, found by leaving out one word at a time."""

import time
from dataclasses import dataclass

import numpy as np
import regex

from textward.base.pairs import with_pair_of
from textward.data.dataset import Dataset
from textward.evaluation.fingerprints import LabelMap
from textward.evaluation.rows import label_classes, random_order, with_predictions
from textward.methods.context import Context

_WORD = regex.compile(r"\w+(?:['’]\w+)*")
_MOST_TEXTS, _MOST_WORDS = 1000, 100  # the words of one text
_TEXTS_AT_ONCE = 4
_LISTED = 15
_LEAST_SHARE = 1e-6


@dataclass
class Reliance:
    """What leaving a word out does to the texts of one label that the model gets right."""

    word: str
    label: str
    texts: int = 0  # that hold it
    lost: int = 0  # of those, the ones that lose their label without it
    weight: float = 0.0  # the fall in the label's log odds, added up over them


def _without_each_word(text: str) -> dict[str, str]:
    words = list(dict.fromkeys(it.casefold() for it in _WORD.findall(text)))[:_MOST_WORDS]

    def without(word: str) -> str:
        return with_pair_of(text, _WORD.sub(lambda it: it[0] * (it[0].casefold() != word), text))

    return {word: without(word) for word in words}


def words_leaned_on(
    context: Context, data: Dataset, label_map: LabelMap, deadline: float
) -> tuple[list[Reliance], int]:
    """The words that weigh most, and in how many texts of a seeded sample they were sought."""
    model, goal, classes = context.model, context.goal, label_classes(context, data, label_map)
    found, seen = dict[tuple[str, int], Reliance](), 0
    order = random_order(context, data, label_map, context.seed)[:_MOST_TEXTS]
    for part in data.take(order).parts(_TEXTS_AT_ONCE):
        if seen and time.monotonic() > deadline:
            break
        part = with_predictions(context, part) if context.limits.unlabelled else part
        for text, name in zip(part.texts, part.required_labels(), strict=True):
            if (label := classes.get(name)) is None:
                continue
            shorter, seen = _without_each_word(text), seen + 1
            scores = context.scores([text, *shorter.values()])
            if goal.predictions(scores[:1])[0] != label:
                continue
            lost = goal.fooled(scores, label)
            if model.scale == "probabilities" and goal.gaps(scores) is None:
                scores = np.log(np.maximum(scores, _LEAST_SHARE))
            odds = goal.log_odds(scores, label)
            for at, word in enumerate(shorter, 1):
                entry = found.setdefault((word, label), Reliance(word, model.labels[label]))
                entry.texts += 1
                entry.lost += int(lost[at])
                entry.weight += float(np.nan_to_num(odds[0] - odds[at]))
    ranked = sorted(found.values(), key=lambda it: (it.weight, it.lost), reverse=True)
    return [it for it in ranked[:_LISTED] if it.weight > 0], seen
