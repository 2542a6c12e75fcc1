"""`train` and `sweep`."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from textward.api.models import keep_locally
from textward.base.errors import InputError
from textward.base.files import claim_output, fingerprint
from textward.base.journal import JOURNAL, Journal, claim_unfinished
from textward.base.progress import SILENT, Progress
from textward.defenses.recipe import Start
from textward.evaluation.bases import Base, share_base
from textward.evaluation.fitting import Fit
from textward.evaluation.plan import Plan, fetch_resources, make_plan
from textward.evaluation.results import Accuracy
from textward.evaluation.saving import REPRODUCING_SPEC, save_fit
from textward.models.base import Classifier
from textward.reports.summary import SweepResult
from textward.spec.loading import SpecSource, load_spec, write_spec
from textward.spec.schema import Spec, validate
from textward.tracking.flavor import ship
from textward.tracking.records import (
    log_anatomy,
    log_costs,
    log_splits,
    start_study_run,
    study_tags,
    tracked_rounds,
)
from textward.tracking.runs import Run, ending, open_run
from textward_search_spaces import default_space


@dataclass(frozen=True)
class TrainResult:
    model: Classifier
    validation: Accuracy
    step: int  # of the checkpoint that was kept
    constant: bool  # it predicts one class for the whole validation split
    run_id: str | None
    faithful: bool  # a patch keeps its base's clean accuracy on validation, within `max_drop`


def _plan(spec: Spec, folder: Path, progress: Progress) -> Plan:
    named = {key: keep_locally(getattr(spec, key)) for key in ("model", "defenses")}
    audit = spec.audit.model_copy(update={"surrogate": keep_locally(spec.audit.surrogate)})
    plan = make_plan(
        spec.model_copy(update=named | {"audit": audit}), folder, default_space, progress
    )
    fetch_resources(plan, progress)
    return plan


def _fit(fit: Fit, run: Run, progress: Progress) -> None:
    with progress.bar(f"training {fit.study.template.name}", fit.last_step) as advance:
        for _ in tracked_rounds(fit, run, advance):
            pass


def _base_for(plan: Plan, index: int, seed: int, run: Run, progress: Progress) -> Base:
    study = plan.bases[index]
    start = study.template.recipe({}).model
    if isinstance(start, Start):
        return share_base(plan, index, plan.starts[start], progress)
    fit = Fit(plan, study, {}, seed)
    with ending(start_study_run(run, study.template.name, plan, study, child=False)) as own:
        _fit(fit, own, progress)
    return share_base(plan, index, fit.finish()[0], progress)


def train(
    spec: SpecSource,
    out: str | os.PathLike[str],
    *,
    seed: int | None = None,
    track: bool = True,
    force: bool = False,
    progress: Progress = SILENT,
) -> TrainResult:
    """Train one model from a spec with one defense and no ranges, and write `out/model/`.

    It does not audit the test split. `seed` overrides the spec's for training alone, so
    the splits stay the same.
    """
    parsed, folder = load_spec(spec)
    seed = parsed.seed if seed is None else validate(Spec, {**dict(parsed), "seed": seed}).seed
    claim_output(Path(out) / "model", force)
    plan = _plan(parsed, folder, progress)
    study, *others = plan.studies
    if others or study.template.ranges:
        extra = f"{len(plan.studies)} combinations" if others else "ranges to search"
        raise InputError(
            f"'train' takes one data set, model and defense, but the spec has {extra}. "
            "Use 'textward sweep', or narrow the spec."
        )
    with open_run(
        parsed.name, study.template.name, study_tags(plan, study), track, progress
    ) as run:
        log_splits(run, study)
        base = None if study.base is None else _base_for(plan, study.base, seed, run, progress)
        fit = Fit(plan, study, {}, seed, base)
        _fit(fit, run, progress)
        model, best = save_fit(fit, Path(out))
        ship(model, Path(out) / "model", run)
        run.log_files([Path(out) / REPRODUCING_SPEC])
        log_anatomy(fit, run, Path(out))
        log_costs(fit, model, run)
    return TrainResult(model, best.accuracy, best.step, best.constant, run.stored_id, best.faithful)


def _subject(spec: Spec, plan: Plan) -> str:
    """A hash of the spec as it was written, and of the data, table and models that it names."""
    parts = [
        part
        for it in plan.studies
        for part in (it.splits.train, it.splits.validation, it.splits.test)
    ]
    starts = [model.fingerprint() for model in plan.starts.values()]
    data = [it.fingerprint() for it in {id(part): part for part in parts}.values()]
    return fingerprint(spec.model_dump(mode="json"), data, plan.threat.fingerprint(), starts)


def sweep(
    spec: SpecSource,
    out: str | os.PathLike[str],
    *,
    resume: bool = False,
    track: bool = True,
    force: bool = False,
    progress: Progress = SILENT,
) -> SweepResult:
    """Search, train, audit and compare a spec's defenses, and write `out/summary.json`.

    It uses the Ray that the program has joined, or else starts a local one. With `resume` it goes
    on from where an interrupted sweep of the same spec stopped.
    """
    parsed, folder = load_spec(spec)
    claim_output(Path(out) / "summary.json", force or (resume and Path(out, JOURNAL).exists()))
    claim_unfinished(Path(out), resume, force)
    plan = _plan(parsed, folder, progress)
    journal = Journal(Path(out, JOURNAL), _subject(parsed, plan), resume)

    from textward.cluster.session import check_resources  # `train` runs without Ray
    from textward.tuning.sweep import run_sweep

    check_resources(parsed.resources.cpus, parsed.resources.gpus)
    datasets = ", ".join(dict.fromkeys(study.dataset for study in plan.studies))
    tags = {"dataset": datasets, "threat": plan.threat.name}
    with open_run(parsed.name, f"{parsed.name} sweep", tags, track, progress, journal) as parent:
        parent.log(params={**dict(parsed.search), "seed": parsed.seed, "delta": plan.threat.delta})
        for study in {it.dataset: it for it in plan.studies}.values():
            log_splits(parent, study)
        with tempfile.TemporaryDirectory() as scratch:
            write_spec(parsed.model_dump(exclude_none=True), Path(scratch, "spec.yaml"))
            parent.log_files([Path(scratch, "spec.yaml")])
        return run_sweep(plan, Path(out), parent, journal, resume, progress)
