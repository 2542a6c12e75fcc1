"""Logging a check. Each run holds its suite's recent figures, so the newest shows the trend."""

from pathlib import Path

from textward.base.files import fingerprint
from textward.evaluation.gate import CheckResult
from textward.reports.gate import CHECK_FILES
from textward.reports.tables import FIGURE_NAMES
from textward.tracking.events import is_outage
from textward.tracking.results import accuracy_points
from textward.tracking.runs import Point, Run
from textward.tracking.store import client_for

_SERIES = "textward.series"
_KEPT = 365


def _earlier(run: Run, series: str) -> list[Point]:
    client = client_for(run.uri)
    found = client.search_runs(
        [run.experiment],
        f"tags.`{_SERIES}` = '{series}'",
        order_by=["start_time DESC"],
        max_results=1,
    )
    return [
        (name, point.value, point.step)
        for last in found
        for name in last.data.metrics
        if name.startswith("trend/")
        for point in client.get_metric_history(last.info.run_id, name)
    ]


def log_check(run: Run, check: CheckResult, folder: Path) -> None:
    if run.id is None:
        return
    hashes = check.audit.fingerprints
    series = fingerprint(
        check.suite, *(hashes[it] for it in ("data", "threat", "goal") if it in hashes)
    )
    try:
        earlier, tags = _earlier(run, series), {_SERIES: series}
    except Exception as error:
        if not is_outage(error):
            raise
        earlier, tags = [], {}  # the next check must not take this run for the whole trend
    step = max((step + 1 for *_, step in earlier), default=0)
    points = [point for point in earlier if point[2] > step - _KEPT]
    points += accuracy_points("trend", {name: it.now for name, it in check.figures.items()}, step)
    points += [
        (f"check/{FIGURE_NAMES[name]}_drop", it.baseline - it.now, 0)
        for name, it in check.figures.items()
    ]
    points += [
        ("check/passed", check.passed, 0),
        ("check/newly_broken", len(check.newly_broken), 0),
    ]
    run.log(points, tags=tags | {"check": "passed" if check.passed else "failed"})
    run.log_files((folder / name for name in CHECK_FILES), "check")
