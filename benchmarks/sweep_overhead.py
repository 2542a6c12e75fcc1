"""What Ray and MLflow add to a sweep, against the same trainings in two plain processes.

Usage: python benchmarks/sweep_overhead.py   (needs SST-2; takes about four minutes)
"""

import multiprocessing
import os
import tempfile
import time
from datetime import datetime
from pathlib import Path

import textward
from measure import begin, report
from textward.base.environment import collect_garbage_seldom
from textward.base.progress import SILENT
from textward.evaluation.fitting import Fit
from textward.evaluation.plan import make_plan
from textward.spec.schema import Spec
from textward.tracking.store import client_for, tracking_uri
from textward_search_spaces import default_space

TRIALS, TRIAL_SECONDS = 6, 30


def spec_with(steps, rate):
    return {
        "name": "overhead",
        "data": "sst2",
        "model": {"kind": "conv"},
        "threat": {"table": "keyboard_one", "delta": 3},
        "training": {"steps": steps, "evaluations": 5},
        "defenses": [{"kind": "exact", "ramp": 0.0, "learning_rate": rate}],
        "search": {"early_stopping": False, "trials": 100},
    }


def train_plainly(spec):
    """Returns when the training began and ended."""
    plan = make_plan(Spec.model_validate(spec), Path.cwd(), default_space, SILENT)
    began = time.time()
    for _ in Fit(plan, plan.studies[0], {}, 0).rounds():
        pass
    return began, time.time()


def main():
    begin()
    rates = [0.001 + at / 10_000 for at in range(TRIALS)]
    train_plainly(spec_with(5, 0.001))
    began, ended = train_plainly(spec_with(600, 0.001))
    steps = round(600 * TRIAL_SECONDS / (ended - began))

    with multiprocessing.get_context("spawn").Pool(2, collect_garbage_seldom) as pool:
        spans = pool.map(train_plainly, [spec_with(steps, it) for it in rates], chunksize=1)
    plain = max(end for _, end in spans) - min(start for start, _ in spans)

    with tempfile.TemporaryDirectory() as scratch:
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        os.environ["TEXTWARD_HOME"], called = scratch, time.time()
        result = textward.sweep(spec_with(steps, {"choice": rates}), Path(scratch, "out"))
        client = client_for(tracking_uri())
        experiment = client.get_run(result.run_id).info.experiment_id
        runs = client.search_runs([experiment], f"tags.`mlflow.parentRunId` = '{result.run_id}'")
    first = min(datetime.fromisoformat(run.data.tags["began"]).timestamp() for run in runs)
    swept = max(run.info.end_time for run in runs) / 1000 - first
    print(f"  {len(rates)} trials of {steps} steps: plain {plain:.1f} s, sweep {swept:.1f} s")
    print(f"  start-up before the first trial: {first - called:.1f} s")
    report("sweep / plain processes", swept / plain, at_most=1.1)


if __name__ == "__main__":
    main()
