"""What goes into a run. Every defense uses the same names, so MLflow can compare them."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from textward.base.progress import Advance
from textward.evaluation.diagnostics import Costs, anatomy_of, costs_of
from textward.evaluation.fitting import Fit, Round
from textward.evaluation.plan import Plan, Study
from textward.evaluation.results import AuditResult
from textward.evaluation.saving import REPRODUCING_SPEC
from textward.models.devices import threads
from textward.models.network import Committee, Network
from textward.models.storage import save_model
from textward.reports.diagnostics import write_anatomy
from textward.reports.pages import AUDIT_FILES
from textward.reports.tables import FIGURE_NAMES
from textward.spec.loading import write_spec
from textward.tracking.runs import Point, Run

DIAGNOSTICS = "diagnostics"

_METHOD_FIGURES = ("seconds", "queries", "macro_f1", "success_rate", "mean_queries", "mean_edits")


def study_tags(plan: Plan, study: Study) -> dict[str, object]:
    return {
        "defense": study.template.kind,
        "name": study.template.name,
        "model": study.architecture,
        "dataset": study.dataset,
        "threat": plan.threat.name,
    }


def accuracy_points(prefix: str, figures: Mapping[str, float], step: int) -> list[Point]:
    return [(f"{prefix}/{FIGURE_NAMES[name]}_accuracy", it, step) for name, it in figures.items()]


def tracked_rounds(fit: Fit, run: Run, advance: Advance = lambda amount: None) -> Iterator[Round]:
    """`fit.rounds()`, logged. The run holds the best model so far, so it is whole at any stop."""
    threat, splits = fit.plan.threat, fit.study.splits
    sizes = {"train_rows": len(splits.train), "validation_rows": len(splits.validation)}
    run.log(params={**fit.recipe.params(), **sizes, "seed": fit.seed, "delta": threat.delta})
    for finished in fit.rounds(advance):
        step, accuracy = finished.score.step, finished.score.figures()
        curves = [(f"train/{name}", value, step) for name, value in finished.curves.items()]
        best = accuracy_points("best_validation", accuracy, step) if finished.improved else []
        run.log([*curves, *accuracy_points("validation", accuracy, step), *best])
        if finished.improved and finished.score.variant:
            run.log(tags={f"chosen.{key}": it for key, it in finished.score.variant.items()})
        if finished.improved and run.id:
            with tempfile.TemporaryDirectory() as scratch:
                model, spec = Path(scratch, "model"), Path(scratch, REPRODUCING_SPEC)
                save_model(fit.model, model)
                write_spec(fit.spec(), spec)
                run.log_files([model, spec])
        yield finished


def log_anatomy(fit: Fit, run: Run, folder: Path) -> dict[str, float]:
    """For a finished model with several heads. Returns how far their gradients diverge."""
    model = fit.finish()[0]
    if not isinstance(model, Committee):
        return {}
    with threads(fit.plan.spec.resources.cpus):
        anatomy = anatomy_of(model, fit.study.splits.validation)
    write_anatomy(anatomy, folder / DIAGNOSTICS)
    run.log((f"heads/{name}", value, 0) for name, value in anatomy.divergence().items())
    run.log_files([folder / DIAGNOSTICS])
    return anatomy.divergence()


def log_costs(fit: Fit, model: Network, run: Run) -> Costs:
    costs = costs_of(fit, model)
    run.log((f"cost/{name}", value, 0) for name, value in asdict(costs).items())
    return costs


def log_audit(run: Run, result: AuditResult, folder: Path, prefix: str = "test") -> None:
    """Curves have δ as their step, so their last value is the figure at the threat's δ."""
    points = [
        point
        for delta, accuracy in result.by_delta.items()
        for point in accuracy_points(prefix, asdict(accuracy), int(delta))
    ]
    points += [(f"{prefix}/{FIGURE_NAMES[k]}_f1", f1, 0) for k, f1 in result.macro_f1.items()]
    overall = {"any_attack": result.any_attack, **result.evaluations}
    points += accuracy_points(prefix, overall, result.delta)
    for name, method in result.methods.items():
        figures = {key: it for key in _METHOD_FIGURES if (it := getattr(method, key)) is not None}
        figures |= {f"{key}_accuracy": share for key, share in method.evaluations.items()}
        points += [(f"{name}/{key}", value, 0) for key, value in figures.items()]
        points += [(f"{name}/accuracy", share, int(at)) for at, share in method.accuracy.items()]
    params = {f"audit.{key}": value for key, value in result.limits.items()}
    hashes = {f"fingerprint.{key}": value for key, value in result.fingerprints.items()}
    run.log(points, {**params, "audit.rows": result.examples, "delta": result.delta}, hashes)
    run.log_files((folder / name for name in AUDIT_FILES), "audit")
