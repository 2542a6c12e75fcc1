"""The full validation of each study's best trials, where training saw only a sample."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

from textward.cluster.checkpoints import Checkpoints
from textward.cluster.tasks import on_workers
from textward.tracking.results import accuracy_points
from textward.training.backbones import Backbone
from textward.training.plan import Plan
from textward.training.scores import Score
from textward.tuning.runner import SweepState
from textward.tuning.trials import Trial, pareto_front
from textward.tuning.winners import rank_trials
from textward_trainables.training import restored

_FINALISTS = 3


def _full_score(
    plan: Plan, config: dict[str, Any], backbones: Sequence[Backbone], checkpoints: Checkpoints
) -> Score:
    return restored(plan, config, backbones, checkpoints).full_score()


def validate_finalists(state: SweepState, trials: Sequence[Trial]) -> None:
    """Give the best three of each study, and its Pareto front, their score on all rows."""
    plan, journal = state.plan, state.journal
    leading = (
        [
            *it.trials[:_FINALISTS],
            *(pareto_front(it.trials, plan.figures) if plan.figures[1:] else ()),
        ]
        for it in rank_trials(plan, trials)
    )
    finalists = [it for own in leading for it in dict.fromkeys(own) if it.best.sample]
    scores = {it: journal.recall(("finalist", it.key), Score) for it in finalists}
    waiting = [it for it in finalists if scores[it] is None]
    jobs = [
        (
            partial(_full_score, plan, it.config(), state.backbones, state.checkpoints),
            plan.resources_of(plan.studies[it.study]),
        )
        for it in waiting
    ]
    with state.progress.bar("validating the finalists", len(jobs)) if jobs else nullcontext():
        for trial, score in zip(waiting, on_workers(jobs), strict=True):
            scores[trial] = score
            points = accuracy_points("best_validation", score.figures(), score.step)
            state.run_of(trial).log(points, tags={"finalist": True})
            journal.note(("finalist", trial.key), Score, score)
    for trial, score in scores.items():
        trial.history[max(trial.history)] = score
