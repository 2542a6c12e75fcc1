"""What a job runs on the cluster: the submitted command, and then the upload of its results."""

import os
import shutil
import sys
from pathlib import Path

from textward.api.remote import FORMAT, ORDER, RESULTS
from textward.base.environment import home_folder
from textward.base.files import read_versioned
from textward.base.journal import JOURNAL
from textward.cli.main import main, reporting_errors
from textward.cli.terminal import TerminalProgress
from textward.cluster.session import join_cluster
from textward.tracking.runs import GIVEN_RUN, Run
from textward.tracking.store import reach_run, tracking_uri


def run_job() -> None:
    order = read_versioned(Path(ORDER), FORMAT)
    # The submitter may reach the same server through a tunnel, so the cluster's own name wins.
    defaults = {"MLFLOW_TRACKING_URI": order["tracking_uri"], "TEXTWARD_HOME": "~/.textward"}
    os.environ.update(
        defaults | dict(os.environ) | order["credentials"] | {GIVEN_RUN: order["run"]}
    )
    reach_run(order["run"])
    out = home_folder() / "jobs" / order["folder"]
    if not order["resume"]:
        shutil.rmtree(out, ignore_errors=True)
    finished = out.exists() and not (out / JOURNAL).exists()  # only the upload was left
    join_cluster()
    try:
        if not finished:
            sys.argv = ["textward", *order["arguments"], "--out", str(out)]
            main()
    finally:
        if out.exists() and not (out / JOURNAL).exists():
            run = Run(tracking_uri(), id=order["run"])
            run.log_files(out.iterdir(), RESULTS)
            if finished:
                run.end()
            run.catch_up(TerminalProgress())
            shutil.rmtree(out)


if __name__ == "__main__":
    with reporting_errors():
        run_job()
