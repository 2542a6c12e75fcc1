"""Sending a command to a cluster, and bringing its results back through MLflow."""

import shutil
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

from textward.api.shipping import BUILTIN, Shipment
from textward.base.environment import JOB_FILES
from textward.base.errors import InputError
from textward.base.files import claim_output, fingerprint, read_versioned, staged, write_json
from textward.cluster.jobs import Cluster, Job
from textward.reports.pages import AUDIT_FILES
from textward.tracking.runs import experiment_named
from textward.tracking.store import (
    credentials,
    download,
    end_abandoned,
    is_shared,
    tracking_uri,
    without_secrets,
)

FORMAT = 1
ORDER = "job.json"  # in the shipped folder: what the job is to do
RESULTS = "results"  # the artifact that holds its output folder

_RECEIPT = ".job.json"  # in the output folder: the run to go on with
_RESULT_FILES = {"sweep": "summary.json", "audit": "result.json", "check": "check.json"}


def _run_for(experiment: str, name: str, out: Path | None, resume: bool) -> str:
    home = experiment_named(experiment)
    if resume and out and (out / _RECEIPT).exists():
        earlier = read_versioned(out / _RECEIPT, FORMAT)["run"]
    else:
        earlier = home.start(name, {}).id
    return str(home.reopen(earlier, "SCHEDULED").id)


def submit(
    cluster: Cluster,
    gather: Callable[[Shipment], list[str]],
    experiment: str,
    out: Path | None,
    *,
    new_baseline: Path | None = None,
    resume: bool = False,
    force: bool = False,
) -> Job:
    """`gather` ships what the command needs, and returns its arguments but for --out."""
    if not is_shared(tracking_uri()):
        raise InputError(
            f"The tracking store {without_secrets(tracking_uri())} is a local file, which "
            "the cluster cannot see. Set MLFLOW_TRACKING_URI to a server that both can reach."
        )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, JOB_FILES)
        arguments = gather(Shipment(folder))
        command, out = arguments[0], out and out.absolute()
        if out:
            claim_output(out / _RESULT_FILES[command], force)
        run = _run_for(experiment, f"{command}-{out.name if out else experiment}", out, resume)
        order = {
            "format": FORMAT,
            "arguments": arguments,
            "folder": fingerprint(socket.gethostname(), str(out or run)),
            "resume": resume,
            "run": run,
            "tracking_uri": tracking_uri(),
            "credentials": credentials(),
        }
        write_json(folder / ORDER, order)
        places = {"out": out, "baseline": new_baseline and new_baseline.absolute()}
        notes = {"command": command, "run": run, "host": socket.gethostname()}
        notes |= {key: str(path) for key, path in places.items() if path}
        settings = {"TEXTWARD_DATA": BUILTIN} if (folder / BUILTIN).exists() else {}
        try:
            job_id = cluster.submit(folder, settings, notes)
        except BaseException:
            end_abandoned(run, "FAILED")
            raise
    if out:
        write_json(out / _RECEIPT, {"format": FORMAT, "run": run})
    return cluster.job(job_id)


def close_runs(job: Job) -> None:
    """A job that was killed could not end its own."""
    if job.ended:
        end_abandoned(job.notes["run"], "KILLED" if job.status == "STOPPED" else "FAILED")


def _move_in(source: Path, names: list[str], last: str, folder: Path) -> None:
    """`last` marks the result as finished, so it goes first and comes last."""
    (folder / last).unlink(missing_ok=True)
    for name in sorted(names, key=last.__eq__):
        with staged(folder / name) as draft:
            (shutil.copytree if (source / name).is_dir() else shutil.copyfile)(source / name, draft)


def fetch(job: Job, out: Path | None, force: bool) -> Path | None:
    """Bring the results to `out`, or to where they were submitted for. Returns that folder."""
    if not job.ended:
        raise InputError(
            f"The job is {job.status.lower()}. Wait for it with 'textward jobs follow'."
        )
    here = job.notes["host"] == socket.gethostname()  # another machine's paths mean nothing here
    out = out or (Path(job.notes["out"]) if here and "out" in job.notes else None)
    baseline, last = (
        job.notes.get("baseline") if here else None,
        _RESULT_FILES[job.notes["command"]],
    )
    if out:
        claim_output(out / last, force)
    if not (out or baseline):
        return None
    with tempfile.TemporaryDirectory() as scratch:
        results = download(f"runs:/{job.notes['run']}/{RESULTS}", Path(scratch))
        if out:
            _move_in(results, [path.name for path in results.iterdir()], last, out)
            (out / _RECEIPT).unlink(missing_ok=True)
        if baseline:
            _move_in(results, list(AUDIT_FILES), "result.json", Path(baseline))
    return out
