"""The function `textward.check`, the regression gate."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from textward.api.models import ModelSource, title_of
from textward.api.preparing import (
    Options,
    audit_tags,
    in_model_terms,
    refuse_what_cannot_run,
    take_up,
)
from textward.base.errors import InputError
from textward.base.files import fingerprint
from textward.base.outputs import claim_folder
from textward.base.progress import SILENT, Progress
from textward.data.dataset import Dataset
from textward.data.loading import DataSource
from textward.evaluation.audit import run_audit
from textward.evaluation.fingerprints import journal_subject, suite_fingerprints
from textward.evaluation.gate import CheckResult, compare, require_known_classes, require_same_suite
from textward.evaluation.locating import located, located_source
from textward.evaluation.results import AuditResult, read_result
from textward.evaluation.rows import label_classes, sampled_rows
from textward.methods.context import Context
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
    return source.read(None if whole else suite.data.test_split, suite.audit)


def _baseline(folder: Path) -> AuditResult:
    if not (folder / "result.json").is_file():
        raise InputError(f"There is no baseline in {folder}. Make one with --update-baseline.")
    return read_result(folder)


def _witnesses(baseline: AuditResult | None) -> dict[int, Edits]:
    rows = baseline.rows if baseline else ()
    return {row.index: tuple(Edit(*it) for it in row.changes) for row in rows if row.changes}


def check(
    model: ModelSource,
    suite: SpecSource,
    baseline: str | os.PathLike[str],
    *,
    update_baseline: bool = False,
    out: str | os.PathLike[str] | None = None,
    labels: Sequence[str] = (),
    seed: int | None = None,
    trust_remote_code: bool = False,
    workers: int = 1,
    gpu: bool | None = None,
    resume: bool = False,
    track: bool = True,
    force: bool = False,
    progress: Progress = SILENT,
) -> CheckResult:
    """Audit a model on a suite, and compare it with the baseline's audit, example by example.

    `update_baseline` makes this audit the baseline. `seed` replaces the suite's for the attacks
    and the noise, and leaves the sample as it is. `model`, `labels` and `resume` are as in `audit`.
    """
    parsed, folder = load_document(Suite, suite)
    parsed, home = located(parsed, folder), Path(baseline)
    keys = {
        "workers": workers,
        "gpu": gpu,
        "labels": labels,
        "trust_remote_code": trust_remote_code,
    }
    options = validate(Options, {"seed": parsed.seed if seed is None else seed, **keys})
    if out is not None and Path(out).resolve() == home.resolve():
        raise InputError("--out is the baseline's folder, and would replace it. Choose another.")
    rows, threat, limits = _rows(parsed, folder), Threat(**parsed.threat.model_dump()), parsed.audit
    inputs, label_map = [model, suite, *rows.sources], parsed.data.label_map
    with (
        claim_folder(
            out, "audit", AUDIT_FILES + CHECK_FILES, force=force, resume=resume, inputs=inputs
        ) as output,
        claim_folder(
            home if update_baseline else None, "audit", AUDIT_FILES, force=True, inputs=inputs
        ) as renewal,
    ):
        before, title = None if update_baseline else _baseline(home), title_of(model)
        loaded = options.load(model, rows, limits, label_map)
        limits = in_model_terms(limits, loaded, label_map)
        surrogate = options.surrogate(limits.surrogate, rows)
        context = Context(loaded, threat, limits, options.seed, surrogate, _witnesses(before))
        rows = sampled_rows(context, rows, limits.limit, parsed.seed, label_map)
        refuse_what_cannot_run(context, rows, label_map)
        require_known_classes(parsed.thresholds, label_classes(context, rows, label_map))
        hashes = suite_fingerprints(context, rows, label_map)
        unpinned = require_same_suite(before, hashes, limits.model_dump()) if before else []
        subject = [journal_subject(context, rows, label_map), sorted(context.earlier.items())]
        take_up(context, journal := output.open_journal(fingerprint(ascii(subject))), progress)
        tags = audit_tags(title, context, rows) | {"suite": parsed.name}
        with (
            options.executor(loaded, progress) as executor,
            open_run("checks", f"{parsed.name}: {title}", tags, track, progress, output) as run,
        ):
            executor.journal = journal
            run.log_used_model(model)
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
