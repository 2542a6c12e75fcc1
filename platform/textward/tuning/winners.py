"""Choosing each study's winner on validation, and taking it to the test set once."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import regex

from textward.base.progress import Progress
from textward.cluster.actors import ActorsOnDemand
from textward.evaluation.audit import run_audit
from textward.evaluation.bases import Base
from textward.evaluation.methods import fitting_methods
from textward.evaluation.plan import Plan
from textward.evaluation.saving import REPRODUCING_SPEC, save_fit
from textward.reports.diagnostics import write_study
from textward.reports.pages import write_audit
from textward.reports.summary import Repeat, Winner
from textward.reports.tables import FIGURE_NAMES
from textward.tracking.records import DIAGNOSTICS, log_anatomy, log_audit, log_costs
from textward.tracking.runs import Run
from textward.tuning.trials import Trial, pareto_front, restored
from textward.verifiers.method import Setting


@dataclass(frozen=True)
class Contest:
    """The trials of one study that ran to an end, best first."""

    trials: list[Trial]
    folder: str

    @property
    def winner(self) -> Trial:
        return self.trials[0]


def rank_trials(plan: Plan, trials: Sequence[Trial]) -> list[Contest]:
    figure, contests, taken = plan.figures[0], [], set()
    for index, study in enumerate(plan.studies):
        folder = regex.sub(r"[^\w-]+", "_", plan.title(study))[:60]
        folder += f"-{index}" if folder.casefold() in taken or not folder else ""
        taken.add(folder.casefold())
        if done := [trial for trial in trials if trial.study == index and trial.succeeded]:
            done.sort(key=lambda trial: trial.best.rank(figure), reverse=True)
            contests.append(Contest(done, folder))
    return contests


def _worth_actors(setting: Setting) -> bool:
    """Where `exact` serves plain substitutions, an audit is over before actors have started."""
    quick = fitting_methods(setting)[0].name == "exact" and setting.threat.substitutes_only
    return not quick or not set(setting.limits.methods) <= {"exact", "ibp", "hotflip"}


def _pareto(plan: Plan, contest: Contest) -> list[dict[str, Any]]:
    return [
        {"params": it.values, "validation": it.best.figures(), "run_id": it.run.id}
        for it in (pareto_front(contest.trials, plan.figures) if len(plan.figures) > 1 else [])
    ]


def _variant_points(plan: Plan, contest: Contest) -> list[dict[str, Any]]:
    """One for each trial and each variant that it scored."""
    template = plan.studies[contest.winner.study].template
    return [
        template.recipe(trial.values or {}).options.model_dump()
        | trial.divergence
        | variant
        | {"trial": trial.name, "chosen": trial.best.variant.items() <= variant.items()}
        for trial in contest.trials
        for variant in trial.best.variants
    ]


@dataclass(frozen=True)
class Finals:
    plan: Plan
    bases: Sequence[Base]
    out: Path
    actors: ActorsOnDemand
    progress: Progress

    def _test(self, trial: Trial, folder: str) -> dict[str, Any]:
        """Save the trial's model and audit it. Returns those fields of a `Winner`."""
        plan, fit, home = self.plan, restored(self.plan, trial, self.bases), self.out / folder
        model, _ = save_fit(fit, home)
        log_anatomy(fit, Run(), home)  # the trial has logged it
        costs, setting = log_costs(fit, model, trial.run), plan.test(model)
        data = fit.study.splits.test.sample(plan.spec.audit.limit, plan.spec.seed)
        executor = self.actors.executor() if _worth_actors(setting) else None
        result = run_audit(
            setting, data, among=plan.methods, executor=executor, progress=self.progress
        )
        write_audit(result, home / "audit")
        log_audit(trial.run, result, home / "audit")
        return {"params": fit.best_recipe().params(), "costs": asdict(costs), "result": result}

    def crown(self, contest: Contest, repeats: Sequence[Trial], best: bool) -> Winner:
        plan, trial, home = self.plan, contest.winner, contest.folder
        study, tested = plan.studies[trial.study], self._test(trial, home)
        trial.run.log(tags={"winner": "overall" if best else "defense"})
        if points := _variant_points(plan, contest):
            figure, folder = plan.figures[0], self.out / home / DIAGNOSTICS
            write_study(points, figure, FIGURE_NAMES[figure], folder)
            trial.run.log_files([folder])
        seeds = []
        for repeat in [trial, *repeats] if trial.seed in plan.spec.seeds else repeats:
            path = home if repeat is trial else f"{home}/seed-{repeat.seed}"
            test = (tested if repeat is trial else self._test(repeat, path))["result"].accuracy
            seeds.append(Repeat(repeat.seed, f"{path}/model", f"{path}/audit", repeat.run.id, test))
        return Winner(
            kind=study.template.kind,
            name=study.template.name,
            dataset=study.dataset,
            architecture=study.architecture,
            searched=[
                *study.template.ranges,
                *(trial.best.variant if len(trial.best.variants) > 1 else ()),
            ],
            model=f"{home}/model",
            audit=f"{home}/audit",
            spec=f"{home}/{REPRODUCING_SPEC}",
            run_id=trial.run.id,
            trials=len(contest.trials),
            validation=trial.best.accuracy,
            objective=trial.best.figure(plan.figures[0]),
            faithful=trial.best.faithful,
            best=best,
            pareto=_pareto(plan, contest),
            seeds=seeds,
            **tested,
        )
