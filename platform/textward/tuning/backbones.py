"""The backbones of a sweep's patches. Each is trained or loaded once, before the trials."""

from dataclasses import replace
from functools import partial

from textward.base.errors import RunError
from textward.cluster.tasks import on_workers
from textward.training.backbones import Backbone, prepare_backbone
from textward.training.recipe import Start
from textward.tuning.runner import SweepState, run_trials
from textward.tuning.trials import Trial


def make_backbones(state: SweepState) -> list[Backbone]:
    plan = state.plan
    own = replace(state, plan=replace(plan, studies=plan.backbones, backbones=[]))
    starts = [study.template.recipe({}).model for study in plan.backbones]
    planned = [
        Trial(index, own.plan.title(study), plan.spec.seed, {}, phase="base")
        for index, study in enumerate(plan.backbones)
        if not isinstance(starts[index], Start)
    ]
    trials = {
        trial.study: trial for trial in (run_trials(own, "bases", planned) if planned else [])
    }
    if failed := [trial for trial in trials.values() if not trial.succeeded]:
        raise RunError(f"The base model did not train: {failed[0].error}")
    models = [
        plan.starts[start] if isinstance(start, Start) else own.restored(trials[index]).finish()[0]
        for index, start in enumerate(starts)
    ]
    return on_workers(
        [
            (
                partial(prepare_backbone, plan, index, model),
                plan.resources_of(plan.backbones[index]),
            )
            for index, model in enumerate(models)
        ]
    )
