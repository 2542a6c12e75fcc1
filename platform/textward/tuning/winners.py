"""Choosing each study's winner on validation, and taking it to the test set once."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import regex

from textward.base.progress import Progress
from textward.cluster.actors import actor_pool, total_cpus
from textward.evaluation.audit import run_audit
from textward.evaluation.fitting import Fit
from textward.evaluation.methods import fitting_methods
from textward.evaluation.plan import Plan
from textward.evaluation.results import AuditResult
from textward.evaluation.saving import REPRODUCING_SPEC, save_fit
from textward.reports.pages import write_audit
from textward.reports.summary import Repeat, Winner
from textward.tracking.records import log_audit
from textward.tuning.trials import Trial, pareto_front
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
    figure, contests, taken = plan.figure(plan.spec.search.objective[0]), [], set()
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
    return total_cpus() > 1 and (not quick or "enumerate" in setting.limits.methods)


def _test(plan: Plan, trial: Trial, folder: Path, progress: Progress) -> tuple[Fit, AuditResult]:
    study = plan.studies[trial.study]
    fit = Fit(plan, study, study.template.recipe(trial.values or {}), trial.seed)
    assert trial.checkpoint is not None, "every report carries a checkpoint"
    with trial.checkpoint.as_directory() as checkpoint:
        fit.restore(Path(checkpoint))
    setting = Setting(save_fit(fit, folder), plan.threat, plan.spec.audit)
    data = study.splits.test.sample(plan.spec.audit.limit, plan.spec.seed)
    with actor_pool(total_cpus()) if _worth_actors(setting) else nullcontext() as executor:
        result = run_audit(setting, data, among=plan.methods, executor=executor, progress=progress)
    write_audit(result, folder / "audit")
    log_audit(trial.run, result, folder / "audit")
    return fit, result


def _pareto(plan: Plan, contest: Contest) -> list[dict[str, Any]]:
    figures = [plan.figure(objective) for objective in plan.spec.search.objective]
    return [
        {"params": it.values, "validation": asdict(it.best.accuracy), "run_id": it.run.id}
        for it in (pareto_front(contest.trials, figures) if len(figures) > 1 else [])
    ]


def crown(
    plan: Plan,
    contest: Contest,
    repeats: Sequence[Trial],
    best: bool,
    out: Path,
    progress: Progress,
) -> Winner:
    trial, home = contest.winner, contest.folder
    study = plan.studies[trial.study]
    fit, result = _test(plan, trial, out / home, progress)
    trial.run.log(tags={"winner": "overall" if best else "defense"})
    seeds = []
    for repeat in [trial, *repeats] if trial.seed in plan.spec.seeds else repeats:
        folder = home if repeat is trial else f"{home}/seed-{repeat.seed}"
        test = result if repeat is trial else _test(plan, repeat, out / folder, progress)[1]
        paths = (f"{folder}/model", f"{folder}/audit")
        seeds.append(Repeat(repeat.seed, *paths, repeat.run.id, test.accuracy))
    return Winner(
        kind=study.template.kind,
        name=study.template.name,
        dataset=study.dataset,
        architecture=study.architecture,
        params=fit.recipe.params(),
        searched=list(study.template.ranges),
        model=f"{home}/model",
        audit=f"{home}/audit",
        spec=f"{home}/{REPRODUCING_SPEC}",
        run_id=trial.run.id,
        trials=len(contest.trials),
        validation=trial.best.accuracy,
        best=best,
        pareto=_pareto(plan, contest),
        seeds=seeds,
        result=result,
    )
