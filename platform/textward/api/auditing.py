"""The function `textward.audit`."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from textward.api.models import load_model, title_of
from textward.api.preparing import (
    Options,
    audit_limits,
    audit_tags,
    limit_keywords,
    refuse_what_cannot_run,
)
from textward.base.errors import InputError
from textward.base.outputs import claim_folder
from textward.base.progress import SILENT, Progress
from textward.data.dataset import Dataset
from textward.data.loading import open_data
from textward.evaluation.audit import run_audit
from textward.evaluation.fingerprints import journal_subject
from textward.evaluation.results import AuditResult
from textward.methods.context import Context
from textward.methods.spot_checks import spot_check
from textward.models.base import Classifier
from textward.models.external.function import FunctionModel, ScoringFunction
from textward.reports.comparison import Entry
from textward.reports.pages import AUDIT_FILES, write_audit
from textward.spec.schema import Budget, Reading, validate
from textward.spec.signatures import with_keywords
from textward.threats.threat import ThreatSource, threat_of
from textward.tracking.results import log_audit
from textward.tracking.runs import open_run
from textward.tracking.store import HOLDS


@with_keywords(limit_keywords("methods", "surrogate"))
def audit(
    model: Classifier | ScoringFunction | str | os.PathLike[str],
    data: Dataset | str | os.PathLike[str],
    threat: ThreatSource,
    delta: Budget | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    methods: Sequence[str] = (),
    labels: Sequence[str] = (),
    label_map: Mapping[str, str] | None = None,
    split: str | None = None,
    surrogate: Classifier | str | os.PathLike[str] | None = None,
    tau_test: float | None = None,
    trust_remote_code: bool = False,
    workers: int = 1,
    seed: int = 0,
    resume: bool = False,
    track: bool = True,
    force: bool = False,
    progress: Progress = SILENT,
    **given: Any,
) -> AuditResult:
    """Give every text a verdict: misclassified, broken, certified or unknown.

    With no `methods` the cascade runs. `model` may be a function from a list of texts to rows of
    scores, with `labels` naming the columns. `seed` fixes the sample that `limit` takes, the
    attacks, and a patched model's noise. With `resume`, what an interrupted audit in `out` has
    finished is not done again. The other keywords are the keys of a spec's `audit` section.
    """
    began = time.perf_counter()
    options = validate(Options, {"workers": workers, "seed": seed})
    limits = audit_limits(methods=methods, surrogate=surrogate, **given)
    inputs = [model, surrogate, *(data.sources if isinstance(data, Dataset) else [data])]
    with claim_folder(
        out, "audit", AUDIT_FILES, force=force, resume=resume, inputs=inputs
    ) as output:
        threat, title = threat_of(threat, delta), title_of(model)
        rows = data if isinstance(data, Dataset) else open_data(data, split, Reading())
        rows = rows.sample(limits.limit, seed)
        if isinstance(model, str | os.PathLike):
            model = options.load(model, trust_remote_code, tau_test)
        elif tau_test is not None:
            raise InputError("tau_test applies when a model is loaded. Pass it to load_model.")
        elif not isinstance(model, Classifier):
            model = FunctionModel(model, labels, rows.texts, len(rows) * limits.max_queries)
        if isinstance(surrogate, str | os.PathLike):
            surrogate = load_model(surrogate, trust_remote_code=trust_remote_code)
        context = Context(model, threat, limits, seed, surrogate)
        refuse_what_cannot_run(context, rows, label_map)
        journal = output.open_journal(
            journal_subject(context, rows, label_map) if out is not None else ""
        )
        spot_check(context, journal)
        for note in journal.notes:
            progress.note(note)
        name = f"{title} on {rows.name}, {threat.name} δ={threat.delta}"
        tags = audit_tags(title, context, rows)
        with (
            options.executor() as executor,
            open_run("audits", name, tags, track, progress, output) as run,
        ):
            executor.journal = journal
            loading = time.perf_counter() - began
            result = run_audit(
                context, rows, label_map=label_map, executor=executor, progress=progress
            )
            result = replace(result, setup_seconds=result.setup_seconds + loading)
            if out is not None or track:
                write_audit(result, output.draft, title)
                output.commit()
                log_audit(run, Entry(title, result), rows, output.folder)
                run.log([("cost/queries", context.meter.queries, 0)])
                run.log(params={"seed": seed, "split": rows.split}, tags={HOLDS: "audit"})
    return result
