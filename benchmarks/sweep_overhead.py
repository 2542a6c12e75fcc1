"""What Ray and MLflow add to a sweep, against the same trainings in two plain processes.

Usage: python benchmarks/sweep_overhead.py   (needs SST-2; takes about 12 minutes)
"""

import multiprocessing
import os
import statistics
import tempfile
import time
from datetime import datetime
from pathlib import Path

import textward
from measure import begin, report
from textward.base.environment import collect_garbage_seldom
from textward.base.progress import SILENT
from textward.spec.schema import Spec
from textward.tracking.store import client_for, tracking_uri
from textward.training.fitting import Fit
from textward.training.plan import make_plan
from textward_search_spaces import default_space

RATES = [0.001 + at / 10_000 for at in range(6)]  # one for each trial
TRIAL_SECONDS, PAIRS = 30, 3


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
    for _ in Fit(plan, plan.studies[0], {}, 0).validations():
        pass
    return began, time.time()


def plain_seconds(steps):
    with multiprocessing.get_context("spawn").Pool(2, collect_garbage_seldom) as pool:
        spans = pool.map(train_plainly, [spec_with(steps, it) for it in RATES], chunksize=1)
    return max(end for _, end in spans) - min(start for start, _ in spans)


def sweep_seconds(steps):
    """Returns the time from the first trial's start, and the time before it."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        os.environ["TEXTWARD_HOME"], called = scratch, time.time()
        result = textward.sweep(spec_with(steps, {"choice": RATES}), Path(scratch, "out"))
        client = client_for(tracking_uri())
        experiment = client.get_run(result.run_id).info.experiment_id
        runs = client.search_runs([experiment], f"tags.`mlflow.parentRunId` = '{result.run_id}'")
    first = min(datetime.fromisoformat(run.data.tags["began"]).timestamp() for run in runs)
    return max(run.info.end_time for run in runs) / 1000 - first, first - called


def main():
    begin()
    train_plainly(spec_with(5, 0.001))
    began, ended = train_plainly(spec_with(600, 0.001))
    steps = round(600 * TRIAL_SECONDS / (ended - began))
    print(f"  {len(RATES)} trials of {steps} steps")
    ratios = []
    for _ in range(PAIRS):  # a shared machine's speed drifts by more than the overhead
        plain, (swept, start_up) = plain_seconds(steps), sweep_seconds(steps)
        print(f"  plain {plain:.1f} s, sweep {swept:.1f} s after a start-up of {start_up:.1f} s")
        ratios.append(swept / plain)
    report("sweep / plain processes", statistics.median(ratios), at_most=1.1)


if __name__ == "__main__":
    main()
