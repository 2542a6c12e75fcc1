"""The sweep's own record of a trial, and the rule for stopping one early."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ray.tune import Checkpoint

from textward.evaluation.bases import Base
from textward.evaluation.fitting import Fit
from textward.evaluation.plan import Plan
from textward.evaluation.scores import Score
from textward.tracking.runs import Run

_PEERS_NEEDED = 3


@dataclass(eq=False)
class Trial:
    study: int
    name: str
    seed: int
    values: dict[str, Any] | None = None  # None until the search has chosen them
    linked: bool = False  # no part of the search: a base, or a winner with another seed
    run: Run = field(default_factory=Run)
    progress: float = 0.0
    history: dict[float, Score] = field(default_factory=dict)  # progress → best, after the ramp
    divergence: dict[str, float] = field(default_factory=dict)  # of its heads' gradients
    checkpoint: Checkpoint | None = None
    ended: bool = False
    error: str | None = None

    @property
    def succeeded(self) -> bool:
        return self.ended and self.error is None

    @property
    def best(self) -> Score:
        return self.history[max(self.history)]


def restored(plan: Plan, trial: Trial, bases: Sequence[Base]) -> Fit:
    study = plan.studies[trial.study]
    base = None if study.base is None else bases[study.base]
    fit = Fit(plan, study, trial.values or {}, trial.seed, base)
    assert trial.checkpoint is not None, "every report carries a checkpoint"
    with trial.checkpoint.as_directory() as checkpoint:
        fit.restore(Path(checkpoint))
    return fit


def lags_behind(trial: Trial, others: Sequence[Trial], figure: str) -> bool:
    """Whether it is below the median of its study at the same point of training.

    Only validations after a ramp count, on both sides, and a trial gets one of them for free.
    """
    peers = [
        other.history[trial.progress].figure(figure)
        for other in others
        if other.study == trial.study and other is not trial and trial.progress in other.history
    ]
    if len(trial.history) < 2 or trial.progress == 1 or len(peers) < _PEERS_NEEDED:
        return False
    return trial.best.figure(figure) < statistics.median(peers)


def pareto_front(trials: Sequence[Trial], figures: Sequence[str]) -> list[Trial]:
    points = [[trial.best.figure(figure) for figure in figures] for trial in trials]
    return [
        trial
        for trial, point in zip(trials, points, strict=True)
        if not any(other != point and all(map(float.__ge__, other, point)) for other in points)
    ]
