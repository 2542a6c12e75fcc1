"""The function `textward.check`, the regression gate."""

import os
from dataclasses import replace
from pathlib import Path

from textward.api.models import load_model, title_of
from textward.api.preparing import Options, audit_tags, refuse_what_cannot_run
from textward.base.errors import InputError
from textward.base.outputs import claim_folder
from textward.base.progress import SILENT, Progress
from textward.data.dataset import Dataset
from textward.data.loading import DataSource
from textward.evaluation.audit import run_audit
from textward.evaluation.fingerprints import suite_fingerprints
from textward.evaluation.gate import CheckResult, compare, require_same_suite
from textward.evaluation.locating import located, located_source
from textward.evaluation.results import AuditResult, read_result
from textward.methods.context import Context
from textward.models.base import Classifier
from textward.reports.comparison import Entry
from textward.reports.gate import CHECK_FILES, write_check
from textward.reports.pages import AUDIT_FILES, write_audit
from textward.spec.loading import SpecSource, load_document
from textward.spec.schema import validate
from textward.spec.suite import Suite
from textward.threats.space import Edit, Edits
from textward.threats.threat import Threat
from textward.tracking.results import log_audit
from textward.tracking.runs import open_run
from textward.tracking.store import HOLDS
from textward.tracking.trend import log_check


def _rows(suite: Suite, folder: Path) -> Dataset:
    source = DataSource(located_source(suite.data, folder), suite.data)
    whole = not source.splits and suite.data.test_split == "test"
    rows = source.read(None if whole else suite.data.test_split)
    return rows.sample(suite.audit.limit, suite.seed)


def _baseline(folder: Path) -> AuditResult:
    if not (folder / "result.json").is_file():
        raise InputError(f"There is no baseline in {folder}. Make one with --update-baseline.")
    return read_result(folder)


def _witnesses(rows: Dataset, baseline: AuditResult | None) -> dict[int, Edits]:
    return {
        index: tuple(Edit(*change) for change in row.changes)
        for index, row in zip(rows.indices, baseline.rows if baseline else (), strict=False)
        if row.changes
    }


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
    if out is not None and Path(out).resolve() == home.resolve():
        raise InputError("--out is the baseline's folder, and would replace it. Choose another.")
    rows, threat, limits = _rows(parsed, folder), Threat(**parsed.threat.model_dump()), parsed.audit
    inputs, label_map = [model, suite, *rows.sources], parsed.data.label_map
    with (
        claim_folder(out, "audit", AUDIT_FILES + CHECK_FILES, force=force, inputs=inputs) as output,
        claim_folder(
            home if update_baseline else None, "audit", AUDIT_FILES, force=True, inputs=inputs
        ) as renewal,
    ):
        before, title = None if update_baseline else _baseline(home), title_of(model)
        if not isinstance(model, Classifier):
            model = options.load(model, trust_remote_code)
        surrogate = load_model(limits.surrogate) if limits.surrogate else None
        context = Context(model, threat, limits, options.seed, surrogate, _witnesses(rows, before))
        refuse_what_cannot_run(context, rows, label_map)
        hashes = suite_fingerprints(context, rows, label_map)
        unpinned = require_same_suite(before, hashes, limits.model_dump()) if before else []
        tags = audit_tags(title, context, rows) | {"suite": parsed.name}
        with (
            options.executor() as executor,
            open_run("checks", f"{parsed.name}: {title}", tags, track, progress, output) as run,
        ):
            result = run_audit(
                context, rows, label_map=label_map, executor=executor, progress=progress
            )
            result = replace(result, warnings=result.warnings + unpinned)
            outcome = compare(parsed.name, result, before or result, parsed.thresholds)
            write_audit(result, output.draft, title)
            write_check(outcome, output.draft)
            if update_baseline:
                renewal.begin()
                write_audit(result, renewal.draft, title)
                renewal.commit()
            output.commit()
            log_audit(run, Entry(title, result), rows, output.folder)
            run.log(params={"update_baseline": update_baseline}, tags={HOLDS: "check"})
            log_check(run, outcome, output.folder)
    return outcome
