"""The sweep from end to end: search, retrain the winners, test them, report."""

import os
import shutil
import uuid
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from textward.base.errors import RunError
from textward.base.journal import Journal
from textward.base.progress import Progress
from textward.cluster.actors import ActorsOnDemand
from textward.cluster.session import ray_session
from textward.cluster.vault import Shelf, open_vault
from textward.evaluation.plan import Plan
from textward.reports.pages import write_sweep
from textward.reports.summary import SweepResult, Winner
from textward.tracking.results import log_sweep
from textward.tracking.runs import Run
from textward.tuning.bases import make_bases
from textward.tuning.runner import Campaign, run_trials
from textward.tuning.studies import Studies
from textward.tuning.trials import Trial
from textward.tuning.winners import Contest, Finals, rank_trials

_CHECKPOINTS = ".checkpoints"


def _repeats(plan: Plan, contests: list[Contest]) -> list[Trial]:
    winners = [contest.winner for contest in contests]
    return [
        Trial(winner.study, f"{winner.name}-seed{seed}", seed, winner.values, phase="seed")
        for winner in winners
        for seed in dict.fromkeys(plan.spec.seeds)
        if seed != winner.seed
    ]


def _crown_all(finals: Finals, contests: list[Contest], repeats: list[Trial]) -> list[Winner]:
    plan, figure = finals.campaign.plan, finals.campaign.plan.figures[0]
    leaders: dict[str, Contest] = {}
    for contest in sorted(contests, key=lambda it: it.winner.best.rank(figure), reverse=True):
        leaders.setdefault(plan.studies[contest.winner.study].dataset, contest)
    winners = []
    with finals.campaign.progress.bar("testing the winners", len(contests)) as advance:
        for contest in contests:
            own = [it for it in repeats if it.study == contest.winner.study and it.succeeded]
            winners.append(finals.crown(contest, own, contest in leaders.values()))
            advance(1)
    return winners


def _storage(out: Path, journal: Journal) -> str:
    """Where the checkpoints lie until the sweep has finished."""
    name = journal.recall("storage", str) or uuid.uuid4().hex
    journal.note("storage", str, name)
    if shared := os.environ.get("TEXTWARD_STORAGE"):
        root, mark, options = shared.partition("?")
        root = root if "://" in root else str(Path(root).absolute())
        return f"{root.rstrip('/')}/{name}{mark}{options}"
    return str(out.absolute() / _CHECKPOINTS / name)


def _tidy(out: Path, journal: Journal, shelf: Shelf) -> None:
    """Nothing is left to resume."""
    journal.discard()
    shelf.clear()
    shutil.rmtree(out / _CHECKPOINTS, ignore_errors=True)


def run_sweep(
    plan: Plan, out: Path, parent: Run, journal: Journal, resumes: bool, progress: Progress
) -> SweepResult:
    studies, storage = Studies(plan), _storage(out, journal)
    shelf = Shelf(storage)  # a bad location is named here, before any actor starts
    with ray_session(), open_vault(storage, parent.outbox) as vault:
        campaign = Campaign(plan, parent, vault, journal, progress)
        campaign = replace(campaign, bases=make_bases(campaign))
        trials = run_trials(campaign, "trials", studies.trials(), studies)
        contests = rank_trials(plan, trials)
        if not contests:
            _tidy(out, journal, shelf)
            raise RunError(f"Every trial failed. The first: {trials[0].error}")
        if repeats := _repeats(plan, contests):
            repeats = run_trials(campaign, "seeds", repeats)
        (out / "summary.json").unlink(missing_ok=True)  # the folders it names are about to change
        parent.catch_up()  # so that the summary can name the runs
        with closing(ActorsOnDemand(plan.spec.resources)) as actors:
            winners = _crown_all(Finals(campaign, out, actors, studies, resumes), contests, repeats)
    result = SweepResult(
        name=plan.spec.name,
        threat=plan.threat.name,
        delta=plan.threat.delta,
        objectives=list(plan.spec.search.objective),
        ranked_by=plan.figures[0],
        run_id=parent.stored_id,
        defenses=winners,
        failures=[
            {"trial": trial.name, "error": trial.error, "run_id": campaign.run_of(trial).stored_id}
            for trial in [*trials, *repeats]
            if trial.error
        ],
        notes=plan.notes,
    )
    write_sweep(result, out)
    log_sweep(parent, result, out)
    _tidy(out, journal, shelf)
    if len(contests) < len(plan.studies):
        failed = next(it for it in trials if it.study not in {c.winner.study for c in contests})
        raise RunError(
            f"Every trial of {plan.title(plan.studies[failed.study])} failed ({failed.error}). "
            f"The other defenses are in {out / 'report.html'}."
        )
    return result
