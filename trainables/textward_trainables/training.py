"""The trainable of every defense that trains a model by gradient steps."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ray import tune

from textward.evaluation.bases import Base
from textward.evaluation.fitting import Fit
from textward.evaluation.plan import Plan
from textward.tracking.records import log_anatomy, tracked_rounds
from textward.tracking.runs import Run


def train_defense(config: dict[str, Any], plan: Plan, bases: Sequence[Base]) -> None:
    """Report and checkpoint at each validation. `best` is null until the ramp is over.

    `bases` come through Ray's object store, so all trials of a node read one copy of the features.
    """
    study, run = plan.studies[config["study"]], Run(**config["run"])
    base = None if study.base is None else bases[study.base]
    fit = Fit(plan, study, json.loads(config["values"]), config["seed"], base)
    if checkpoint := tune.get_checkpoint():
        with checkpoint.as_directory() as folder:
            fit.restore(Path(folder))
    for finished in tracked_rounds(fit, run):
        report = {
            "progress": finished.score.step / fit.last_step,
            "best": json.dumps(fit.best and asdict(fit.best)),
        }
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as scratch:
            fit.save(Path(folder))
            ended = finished.score.step == fit.last_step
            report["divergence"] = json.dumps(log_anatomy(fit, run, Path(scratch)) if ended else {})
            tune.report(report, checkpoint=tune.Checkpoint.from_directory(folder))
