"""The trainable of every defense that trains a model by gradient steps."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ray import tune

from textward.evaluation.fitting import Fit
from textward.evaluation.plan import Plan
from textward.tracking.records import tracked_rounds
from textward.tracking.runs import Run


def train_defense(config: dict[str, Any], plan: Plan) -> None:
    """Report and checkpoint at each validation. `best` is null until the ramp is over."""
    study = plan.studies[config["study"]]
    fit = Fit(plan, study, study.template.recipe(json.loads(config["values"])), config["seed"])
    if checkpoint := tune.get_checkpoint():
        with checkpoint.as_directory() as folder:
            fit.restore(Path(folder))
    for finished in tracked_rounds(fit, Run(**config["run"])):
        report = {
            "progress": finished.score.step / fit.last_step,
            "best": json.dumps(fit.best and asdict(fit.best)),
        }
        with tempfile.TemporaryDirectory() as folder:
            fit.save(Path(folder))
            tune.report(report, checkpoint=tune.Checkpoint.from_directory(folder))
