"""The bases of a sweep's patches: each is trained or loaded once, before the trials."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from textward.base.errors import RunError
from textward.base.progress import Progress
from textward.cluster.tasks import on_workers
from textward.defenses.recipe import Start
from textward.evaluation.bases import Base, share_base
from textward.evaluation.plan import Plan
from textward.tracking.runs import Run
from textward.tuning.runner import run_trials
from textward.tuning.trials import Trial, restored


def make_bases(plan: Plan, parent: Run, storage: Path, progress: Progress) -> list[Base]:
    own = replace(plan, studies=plan.bases, bases=[])
    starts = [study.template.recipe({}).model for study in plan.bases]
    trials = {
        index: Trial(index, own.title(study), plan.spec.seed, {}, linked=True)
        for index, study in enumerate(plan.bases)
        if not isinstance(starts[index], Start)
    }
    if trials:
        run_trials("bases", own, list(trials.values()), parent, storage, progress)
    if failed := [trial for trial in trials.values() if not trial.succeeded]:
        raise RunError(f"The base model did not train: {failed[0].error}")
    models = [
        start.load() if isinstance(start, Start) else restored(own, trials[index], []).finish()[0]
        for index, start in enumerate(starts)
    ]
    jobs = [partial(share_base, plan, index, model) for index, model in enumerate(models)]
    return on_workers(list(jobs), plan.spec.resources)
