"""The sweep from end to end: search, retrain the winners, test them, report."""

import tempfile
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from textward.base.errors import RunError
from textward.base.progress import Progress
from textward.cluster.actors import ActorsOnDemand
from textward.cluster.session import ray_session
from textward.evaluation.plan import Plan
from textward.reports.pages import SWEEP_FILES, write_sweep
from textward.reports.summary import SweepResult, Winner
from textward.tracking.records import accuracy_points
from textward.tracking.runs import Run
from textward.tuning.bases import make_bases
from textward.tuning.runner import run_trials
from textward.tuning.studies import Studies
from textward.tuning.trials import Trial
from textward.tuning.winners import Contest, Finals, rank_trials


def _repeats(plan: Plan, contests: list[Contest]) -> list[Trial]:
    winners = [contest.winner for contest in contests]
    return [
        Trial(winner.study, f"{winner.name}-seed{seed}", seed, winner.values, linked=True)
        for winner in winners
        for seed in dict.fromkeys(plan.spec.seeds)
        if seed != winner.seed
    ]


def _crown_all(finals: Finals, contests: list[Contest], repeats: list[Trial]) -> list[Winner]:
    plan, figure = finals.plan, finals.plan.figures[0]
    leaders: dict[str, Contest] = {}
    for contest in sorted(contests, key=lambda it: it.winner.best.rank(figure), reverse=True):
        leaders.setdefault(plan.studies[contest.winner.study].dataset, contest)
    winners = []
    with finals.progress.bar("testing the winners", len(contests)) as advance:
        for contest in contests:
            own = [it for it in repeats if it.study == contest.winner.study and it.succeeded]
            winners.append(finals.crown(contest, own, contest in leaders.values()))
            advance(1)
    return winners


def run_sweep(plan: Plan, out: Path, parent: Run, progress: Progress) -> SweepResult:
    studies = Studies(plan)
    trials = studies.trials()
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".trials-", dir=out) as scratch, ray_session():
        storage = Path(scratch).absolute()
        bases = make_bases(plan, parent, storage, progress)
        run_trials("trials", plan, trials, parent, storage, progress, bases, studies)
        contests = rank_trials(plan, trials)
        if not contests:
            raise RunError(f"Every trial failed. The first: {trials[0].error}")
        if repeats := _repeats(plan, contests):
            run_trials("seeds", plan, repeats, parent, storage, progress, bases)
        (out / "summary.json").unlink(missing_ok=True)  # the folders it names are about to change
        with closing(ActorsOnDemand()) as actors:
            winners = _crown_all(Finals(plan, bases, out, actors, progress), contests, repeats)
    result = SweepResult(
        name=plan.spec.name,
        threat=plan.threat.name,
        delta=plan.threat.delta,
        objectives=list(plan.spec.search.objective),
        ranked_by=plan.figures[0],
        run_id=parent.id,
        defenses=winners,
        failures=[
            {"trial": trial.name, "error": trial.error, "run_id": trial.run.id}
            for trial in [*trials, *repeats]
            if trial.error
        ],
        notes=plan.notes,
    )
    write_sweep(result, out)
    parent.log_files(out / name for name in SWEEP_FILES)
    if len(leaders := [winner for winner in winners if winner.best]) == 1:
        parent.log(accuracy_points("test", asdict(leaders[0].result.accuracy), plan.threat.delta))
    if len(contests) < len(plan.studies):
        failed = next(it for it in trials if it.study not in {c.winner.study for c in contests})
        raise RunError(
            f"Every trial of {plan.title(plan.studies[failed.study])} failed ({failed.error}). "
            f"The other defenses are in {out / 'report.html'}."
        )
    return result
