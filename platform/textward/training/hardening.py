"""Choosing an encoder's settings on validation rows, and fine-tuning the model behind it."""

import math
import time
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import numpy as np

from textward.base.arrays import Floats
from textward.base.errors import InputError
from textward.base.progress import Progress
from textward.data.splits import Splits
from textward.defenses.base import Corpus
from textward.defenses.robust_encoding import RobustEncoding
from textward.encoders.counting import count_texts
from textward.encoders.fitting import fit_encoder
from textward.evaluation.audit import run_audit
from textward.evaluation.pacing import seconds_per_query
from textward.evaluation.rows import (
    by_side,
    label_classes,
    random_order,
    sampled_rows,
    with_predictions,
)
from textward.methods.context import Context
from textward.methods.executor import Executor
from textward.models.base import Classifier
from textward.models.devices import best_device
from textward.models.network import Network
from textward.models.wrappers.encoded import Encoded, behind
from textward.spec.encoding import EncodingOptions, HardenOptions
from textward.spec.schema import ModelSettings, TrainingSpec
from textward.training.trainer import Trainer

_CLEAN_ROWS, _FEWEST_CLEAN_ROWS = 2000, 48
_CLEAN_PASSES = 8  # over those rows, at most, since candidates share most encodings
_RACE_ROWS = (48, 160, 512)  # at each of these sizes, the worse half of the candidates drops out
_RACE_QUERIES = 400  # for each text
_COSTLY_RACE = 6000  # a costly model runs no round that is expected to take more passes
_ROUNDING = 1e-9


class CleanFigures(NamedTuple):
    clean: float
    false_alarms: float | None  # with a protected class


@dataclass(eq=False)
class Candidate:
    """An encoder's settings, and how they did on validation rows."""

    settings: dict[str, Any]
    model: Encoded = field(repr=False)
    clean: float
    false_alarms: float | None
    proven: float | None = None  # on a sample of `rows`; None if it was not tried
    rows: int = 0

    def summary(self) -> dict[str, Any]:
        return {key: it for key, it in vars(self).items() if key != "model"}

    def net(self, share: float | None) -> float:
        """A figure less the false alarms, or an encoder would gain by flagging more."""
        return (share or 0.0) - (self.false_alarms or 0.0)


def refuse_to_fine_tune(context: Context, splits: Splits) -> None:
    """Refuse a model or data with which fine-tuning cannot work."""
    model = context.model
    if model.opaque or model.wrapped:
        cause = f"a {model.kind} has no weights that can be trained"
    elif model.multi_label:
        cause = "it would make a multi-label model forget its other labels"
    elif context.limits.unlabelled:
        cause = "the rows have no labels"
    else:
        splits.train.classes(model.labels)
        return
    raise InputError(f"Fine-tuning does not apply: {cause}. Drop --fine-tune.")


class Search:
    """Looks for the most proven accuracy within a drop in clean accuracy.

    With a protected class, the false alarms may rise by no more than that drop. Without labels,
    the bare model's predictions stand for them. Past the `deadline`, no further round is raced.
    """

    def __init__(
        self,
        bare: Context,
        splits: Splits,
        wishes: HardenOptions,
        executor: Executor,
        progress: Progress,
        deadline: float = math.inf,
    ) -> None:
        self._splits, self._wishes, self._deadline = splits, wishes, deadline
        self._executor, self._progress = executor, progress
        self._counts = count_texts(splits.train.texts)
        size = _CLEAN_ROWS
        if deadline < math.inf:
            each = _CLEAN_PASSES * seconds_per_query(bare, splits.validation)
            size = int(np.clip((deadline - time.monotonic()) / each, _FEWEST_CLEAN_ROWS, size))
        rows = sampled_rows(bare, splits.validation, size, bare.seed)
        self._rows = with_predictions(bare, rows) if bare.limits.unlabelled else rows
        queries = min(bare.limits.max_queries, _RACE_QUERIES)
        own = {"methods": ["encodings"], "max_queries": queries, "unlabelled": False}
        self._context = replace(bare, limits=bare.limits.model_copy(update=own), surrogate=None)
        self._classes = label_classes(self._context, self._rows, None)
        self._attacked, self._others = by_side(self._rows, self._classes)
        order = random_order(self._context, self._rows, None, bare.seed)
        self._order = list(filter(set(self._attacked).__contains__, order))
        self._scores: dict[str, Floats] = {}  # of the model, which all candidates share
        self.bare = self._clean(bare.model)
        self.candidates: list[Candidate] = []

    def _clean(self, model: Classifier) -> CleanFigures:
        context, labels = self._context, self._rows.required_labels()
        winners = context.goal.predictions(context.scores(self._rows.texts, model=model))
        right = winners[self._attacked] == [self._classes[labels[at]] for at in self._attacked]
        alarms = winners[self._others] == context.protected
        return CleanFigures(float(right.mean()), float(alarms.mean()) if self._others else None)

    def within_drop(self, candidate: Candidate) -> bool:
        rise = (candidate.false_alarms or 0.0) - (self.bare.false_alarms or 0.0)
        return (
            max(self.bare.clean - candidate.clean, rise) <= self._wishes.max_clean_drop + _ROUNDING
        )

    def options(self, settings: dict[str, Any]) -> EncodingOptions:
        wishes = self._wishes
        return EncodingOptions(language=wishes.language, max_drop=wishes.max_clean_drop, **settings)

    def _add(
        self, settings: dict[str, Any], model: Encoded, scores: dict[str, Floats]
    ) -> Candidate:
        model.known_scores = scores
        self.candidates.append(Candidate(settings, model, *self._clean(model)))
        return self.candidates[-1]

    def _try(self, *variants: dict[str, Any]) -> None:
        context = self._context
        with self._progress.bar("fitting encoders", len(variants)) as advance:
            for settings in variants:
                if self._late() and any(map(self.within_drop, self.candidates)):
                    return
                encoder = fit_encoder(context.threat, self._counts, self.options(settings))
                self._add(settings, behind(encoder, context.model), self._scores)
                advance(1)

    def _late(self) -> bool:
        return time.monotonic() > self._deadline

    def _prove(self, candidate: Candidate, size: int) -> float:
        """Measure a candidate on so many rows. Returns its forward passes for each."""
        rows = self._rows.take(sorted(self._order[:size]), "validation")
        context = replace(self._context, model=candidate.model)
        result = run_audit(context, rows, executor=self._executor, progress=self._progress)
        candidate.proven, candidate.rows = result.accuracy.lower, len(rows)
        return 1 + result.methods["encodings"].queries / len(rows)

    def _best(self, candidates: list[Candidate]) -> Candidate:
        """By successive halving. If none is within the drop, the one with the best clean figure."""
        racing = list(filter(self.within_drop, candidates))
        passes = dict.fromkeys(racing, 0.0)
        for size in _RACE_ROWS:
            dear = (
                self._context.model.costly
                and size * sum(map(passes.__getitem__, racing)) > _COSTLY_RACE
            )
            if len(racing) < 2 or dear or self._late():
                break
            passes = {candidate: self._prove(candidate, size) for candidate in racing}
            racing.sort(key=lambda it: (it.net(it.proven), it.clean), reverse=True)
            racing = racing[: max(len(racing) // 2, 2)]
        return racing[0] if racing else max(candidates, key=lambda it: it.net(it.clean))

    def choose(self) -> Candidate:
        """Try the default settings, and then those that change something for this threat."""
        self._try({})
        first = self.candidates[0].model.encoder.stored
        decoders: list[dict[str, Any]] = [{}]
        if first["edits"] or first["swap"]:
            decoders += [{"unknown": "keep"}, {"penalty": 2.0}, {"penalty": 5.0}]
            decoders += [{"penalty": 5.0, "unknown": "keep"}]
        groups = [{"group_size": it} for it in (1024, 16, 4)] if first["groups"] else []
        self._try(*decoders[1:], *groups)
        if not any(map(self.within_drop, self.candidates)):
            mild = {"penalty": 12.0, "unknown": "keep", "group_size": 2}
            self._try(*({"fold": fold} | it for fold in (0.005, 0.0) for it in ({}, mild)))
        return self._best(self.candidates)

    def fine_tune(self, chosen: Candidate, steps: int) -> Candidate:
        """The better of a candidate and its fine-tuned copy."""
        settings = chosen.settings | {"fine_tune": steps}
        context, train = self._context, self._splits.train
        bare, options = cast(Network, context.model), self.options(settings)
        corpus = Corpus(
            train.texts, train.label_ids(bare.labels), context.seed, threat=context.threat
        )
        model = RobustEncoding.wrap(options, bare, corpus)
        model.trained_on = model.base.trained_on = np.union1d(
            bare.trained_on, self._splits.train_keys
        )
        model.place(best_device(bare.can_use_gpu()))
        schedule = cast(ModelSettings, bare.settings).training_defaults | {"steps": steps}
        trainer = Trainer(
            RobustEncoding(options, model, context.threat), corpus, TrainingSpec(**schedule)
        )
        with self._progress.bar("fine-tuning", steps) as advance:
            for _ in range(steps):
                trainer.take_step()
                advance(1)
        return self._best([self._add(settings, model, {}), chosen])
