"""Choosing an encoder's settings on validation rows, and fine-tuning the model behind it."""

from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from textward.base.arrays import Floats
from textward.base.progress import Progress
from textward.data.dataset import Dataset
from textward.evaluation.audit import run_audit
from textward.methods.context import Context
from textward.models.base import predictions
from textward.models.devices import threads
from textward.models.network import Network
from textward.models.wrappers.encoded import EncodedModel
from textward.training.backbones import Backbone
from textward.training.fitting import Fit
from textward.training.plan import Plan

_CLEAN_ROWS = 2000
_RACE_ROWS = (48, 160, 512)  # at each of these sizes, the worse half of the candidates drops out
_RACE_QUERIES = 400  # for each text
_COSTLY_RACE = 6000  # a costly model runs no round that is expected to take more passes
_ROUNDING = 1e-9


@dataclass(eq=False)
class Candidate:
    """An encoder's settings, and how they did on validation rows."""

    settings: dict[str, Any]
    model: EncodedModel = field(repr=False)
    clean: float
    proven: float | None = None  # on a sample of `rows`; None if it was not tried
    rows: int = 0

    def summary(self) -> dict[str, Any]:
        return {key: it for key, it in vars(self).items() if key != "model"}


class Search:
    """Looks for the most proven accuracy within a drop in clean accuracy."""

    def __init__(self, plan: Plan, model: Network, max_drop: float, progress: Progress) -> None:
        self._plan, self._model, self._progress = plan, model, progress
        self._rows = plan.studies[0].splits.validation.sample(_CLEAN_ROWS, plan.spec.seed)
        self._order = np.random.default_rng(plan.spec.seed).permutation(len(self._rows)).tolist()
        self._scores: dict[str, Floats] = {}  # of the model, which all candidates share
        self.clean = self._clean(model)
        self._floor = self.clean - max_drop - _ROUNDING
        self.candidates: list[Candidate] = []

    def _clean(self, model: Network) -> float:
        winners = predictions(model.scores(self._rows.texts))
        return float(np.mean(winners == self._rows.label_ids(model.labels)))

    def within_drop(self, candidate: Candidate) -> bool:
        return candidate.clean >= self._floor

    def _fit(self, settings: dict[str, Any]) -> Fit:
        plan = self._plan
        return Fit(
            plan,
            plan.studies[0],
            {"fine_tune": 0} | settings,
            plan.spec.seed,
            Backbone(self._model),
        )

    def _add(self, settings: dict[str, Any], fit: Fit, scores: dict[str, Floats]) -> Candidate:
        model = cast(EncodedModel, fit.model)
        model.known_scores = scores
        self.candidates.append(Candidate(settings, model, self._clean(model)))
        return self.candidates[-1]

    def _try(self, *variants: dict[str, Any]) -> None:
        with self._progress.bar("fitting encoders", len(variants)) as advance:
            for settings in variants:
                self._add(settings, self._fit(settings), self._scores)
                advance(1)

    def _prove(self, candidate: Candidate, size: int) -> float:
        """Measure a candidate on so many rows. Returns its forward passes for each."""
        rows: Dataset = self._rows.take(sorted(self._order[:size]), "validation")
        limits = self._plan.spec.audit
        queries = min(limits.max_queries, _RACE_QUERIES)
        own = limits.model_copy(
            update={"methods": ["encodings"], "max_queries": queries, "surrogate": None}
        )
        result = run_audit(
            Context(candidate.model, self._plan.threat, own), rows, progress=self._progress
        )
        candidate.proven, candidate.rows = result.accuracy.lower, len(rows)
        return 1 + result.methods["encodings"].queries / len(rows)

    def _best(self, candidates: list[Candidate]) -> Candidate:
        """By successive halving. If none is within the drop, the one with the best clean figure."""
        racing = list(filter(self.within_drop, candidates))
        passes = dict.fromkeys(racing, 0.0)
        for size in _RACE_ROWS:
            if len(racing) < 2 or (
                self._model.costly and size * sum(map(passes.__getitem__, racing)) > _COSTLY_RACE
            ):
                break
            passes = {candidate: self._prove(candidate, size) for candidate in racing}
            racing.sort(key=lambda it: (it.proven, it.clean), reverse=True)
            racing = racing[: max(len(racing) // 2, 2)]
        return racing[0] if racing else max(candidates, key=lambda it: it.clean)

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
        fit = self._fit(settings)
        with (
            threads(self._plan.spec.resources.cpus),
            self._progress.bar("fine-tuning", steps) as advance,
        ):
            for _ in range(steps):
                fit.trainer.take_step()
                advance(1)
        return self._best([chosen, self._add(settings, fit, {})])
