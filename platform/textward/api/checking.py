"""`check`."""

import os
import tempfile
from pathlib import Path

from textward.api.models import load_model, title_of
from textward.api.preparing import Options, audit_tags, refuse_what_cannot_run
from textward.base.errors import InputError
from textward.base.files import claim_output
from textward.base.progress import SILENT, Progress
from textward.data.dataset import Dataset
from textward.data.loading import DataSource
from textward.evaluation.audit import run_audit
from textward.evaluation.gate import CheckResult, compare, require_same_suite
from textward.evaluation.locating import located, located_source
from textward.evaluation.results import AuditResult, read_result
from textward.models.base import Classifier
from textward.reports.comparison import Entry
from textward.reports.gate import write_check
from textward.reports.pages import write_audit
from textward.spec.loading import SpecSource, load_document
from textward.spec.schema import validate
from textward.spec.suite import Suite
from textward.threats.space import Edit
from textward.threats.threat import Threat
from textward.tracking.results import log_audit
from textward.tracking.runs import open_run
from textward.tracking.store import HOLDS
from textward.tracking.trend import log_check
from textward.verifiers.method import Setting


def _rows(suite: Suite, folder: Path) -> Dataset:
    source = DataSource(located_source(suite.data, folder), suite.data)
    whole = not source.splits and suite.data.test_split == "test"
    rows = source.read(None if whole else suite.data.test_split)
    return rows.sample(suite.audit.limit, suite.seed)


def _baseline(folder: Path) -> AuditResult:
    if not (folder / "result.json").is_file():
        raise InputError(f"There is no baseline in {folder}. Make one with --update-baseline.")
    return read_result(folder)


def check(
    model: Classifier | str | os.PathLike[str],
    suite: SpecSource,
    baseline: str | os.PathLike[str],
    *,
    update_baseline: bool = False,
    out: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    trust_remote_code: bool = False,
    workers: int = 1,
    track: bool = True,
    force: bool = False,
    progress: Progress = SILENT,
) -> CheckResult:
    """Audit a model on a suite, and compare it with the baseline's audit, example by example.

    `update_baseline` makes this audit the baseline. `seed` replaces the suite's for the attacks
    and the noise, and leaves the sample as it is.
    """
    parsed, folder = load_document(Suite, suite)
    parsed, home = located(parsed, folder), Path(baseline)
    options = validate(Options, {"workers": workers, "seed": parsed.seed if seed is None else seed})
    if out is not None:
        if Path(out).resolve() == home.resolve():
            raise InputError(
                "--out is the baseline's folder, and would replace it. Choose another."
            )
        claim_output(Path(out) / "check.json", force)
    if update_baseline:
        claim_output(home / "result.json", force=True)
    rows, threat, limits = _rows(parsed, folder), Threat(**parsed.threat.model_dump()), parsed.audit
    before = None if update_baseline else _baseline(home)
    if before:
        require_same_suite(before, rows.fingerprint(), threat.fingerprint(), limits.model_dump())
    title = title_of(model)
    if not isinstance(model, Classifier):
        model = options.load(model, trust_remote_code)
    earlier = {
        index: tuple(Edit(*change) for change in row.changes)
        for index, row in zip(rows.indices, before.rows if before else (), strict=False)
        if row.changes
    }
    surrogate = load_model(limits.surrogate) if limits.surrogate else None
    setting = Setting(model, threat, limits, options.seed, surrogate, earlier)
    refuse_what_cannot_run(setting, rows, parsed.data.label_map)
    tags = audit_tags(title, setting, rows) | {"suite": parsed.name}
    with (
        options.executor() as executor,
        open_run("checks", f"{parsed.name}: {title}", tags, track, progress) as run,
        tempfile.TemporaryDirectory() as scratch,
    ):
        result = run_audit(
            setting, rows, label_map=parsed.data.label_map, executor=executor, progress=progress
        )
        outcome = compare(parsed.name, result, before or result, parsed.thresholds)
        written = Path(scratch if out is None else out)
        write_audit(result, written, title)
        write_check(outcome, written)
        if update_baseline:
            write_audit(result, home, title)
        log_audit(run, Entry(title, result), rows, written)
        run.log(params={"update_baseline": update_baseline}, tags={HOLDS: "check"})
        log_check(run, outcome, written)
    return outcome
