"""What goes into a run. Every defense uses the same names, so MLflow can compare them."""

import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from textward.base.progress import Advance
from textward.evaluation.fitting import Fit, Round
from textward.evaluation.plan import Plan, Study
from textward.evaluation.results import Accuracy, AuditResult
from textward.evaluation.saving import REPRODUCING_SPEC
from textward.models.storage import save_model
from textward.reports.pages import AUDIT_FILES
from textward.reports.tables import FIGURE_NAMES
from textward.spec.loading import write_spec
from textward.tracking.runs import Point, Run


def study_tags(plan: Plan, study: Study) -> dict[str, object]:
    return {
        "defense": study.template.kind,
        "name": study.template.name,
        "model": study.architecture,
        "dataset": study.dataset,
        "threat": plan.threat.name,
    }


def accuracy_points(prefix: str, accuracy: Accuracy, step: int) -> list[Point]:
    figures = asdict(accuracy).items()
    return [(f"{prefix}/{FIGURE_NAMES[name]}_accuracy", share, step) for name, share in figures]


def tracked_rounds(fit: Fit, run: Run, advance: Advance = lambda amount: None) -> Iterator[Round]:
    """`fit.rounds()`, logged. The run holds the best model so far, so it is whole at any stop."""
    threat, splits = fit.plan.threat, fit.study.splits
    sizes = {"train_rows": len(splits.train), "validation_rows": len(splits.validation)}
    run.log(params={**fit.recipe.params(), **sizes, "seed": fit.seed, "delta": threat.delta})
    for finished in fit.rounds(advance):
        step, accuracy = finished.score.step, finished.score.accuracy
        curves = [(f"train/{name}", value, step) for name, value in finished.curves.items()]
        best = accuracy_points("best_validation", accuracy, step) if finished.improved else []
        run.log([*curves, *accuracy_points("validation", accuracy, step), *best])
        if finished.improved and run.id:
            with tempfile.TemporaryDirectory() as scratch:
                model, spec = Path(scratch, "model"), Path(scratch, REPRODUCING_SPEC)
                save_model(fit.model, model)
                write_spec(fit.spec(), spec)
                run.log_files(model.iterdir(), "model")
                run.log_files([spec])
        yield finished


def log_audit(run: Run, result: AuditResult, folder: Path, prefix: str = "test") -> None:
    """Curves have δ as their step, so their last value is the figure at the threat's δ."""
    points = [
        point
        for delta, accuracy in result.by_delta.items()
        for point in accuracy_points(prefix, accuracy, int(delta))
    ]
    points += [(f"{prefix}/{FIGURE_NAMES[k]}_f1", f1, 0) for k, f1 in result.macro_f1.items()]
    for name, method in result.methods.items():
        points += [(f"{name}/accuracy", share, int(at)) for at, share in method.accuracy.items()]
        points += [(f"{name}/seconds", method.seconds, 0), (f"{name}/queries", method.queries, 0)]
    params = {f"audit.{key}": value for key, value in result.limits.items()}
    hashes = {f"fingerprint.{key}": value for key, value in result.fingerprints.items()}
    run.log(points, {**params, "audit.rows": result.examples, "delta": result.delta}, hashes)
    run.log_files((folder / name for name in AUDIT_FILES), "audit")
