"""The function `textward.audit`."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from textward.api.models import ModelSource, title_of
from textward.api.preparing import (
    DataOrSource,
    Options,
    audit_limits,
    audit_tags,
    deadline_of,
    in_model_terms,
    input_paths,
    limit_keywords,
    read_rows,
    refuse_what_cannot_run,
    take_up,
)
from textward.base.outputs import claim_folder
from textward.base.progress import SILENT, Progress
from textward.evaluation.fingerprints import journal_subject
from textward.evaluation.pacing import paced_audit
from textward.evaluation.results import AuditResult
from textward.evaluation.rows import sampled_rows
from textward.methods.context import Context
from textward.models.base import Classifier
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
    model: ModelSource,
    data: DataOrSource,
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
    gpu: bool | None = None,
    seed: int = 0,
    resume: bool = False,
    track: bool = True,
    force: bool = False,
    progress: Progress = SILENT,
    **given: Any,
) -> AuditResult:
    """Give every text a verdict: misclassified, broken, certified or unknown.

    With no `methods` the cascade runs. `model` is a MODEL, a loaded model, a scikit-learn
    estimator, a `transformers` pipeline, or a function from a list of texts to labels or to rows
    of scores, with `labels` naming the columns. `seed` fixes the sample that `limit` takes, the
    attacks, and a patched model's noise. With `resume`, what an interrupted audit in `out` has
    finished is not done again. The other keywords are the keys of a spec's `audit` section.
    """
    began, waiting_since = time.perf_counter(), progress.began()
    loading_keys = {"labels": labels, "trust_remote_code": trust_remote_code, "tau_test": tau_test}
    options = validate(Options, {"workers": workers, "gpu": gpu, "seed": seed, **loading_keys})
    limits = audit_limits(methods=methods, surrogate=surrogate, **given)
    inputs = input_paths(model, data, surrogate, limits.replay)
    with claim_folder(
        out, "audit", AUDIT_FILES, force=force, resume=resume, inputs=inputs
    ) as output:
        threat, title = threat_of(threat, delta), title_of(model)
        rows = read_rows(data, split, Reading(), limits)
        loaded = options.load(model, rows, limits, label_map)
        limits = in_model_terms(limits, loaded, label_map)
        context = Context(loaded, threat, limits, seed, options.surrogate(surrogate, rows))
        rows = sampled_rows(context, rows, limits.limit, seed, label_map)
        refuse_what_cannot_run(context, rows, label_map)
        journal = output.open_journal(
            journal_subject(context, rows, label_map) if out is not None else ""
        )
        name = f"{title} on {rows.name}, {threat.name} δ={threat.delta}"
        tags = audit_tags(title, context, rows)
        take_up(context, journal, progress)
        with (
            options.executor(loaded, progress) as executor,
            open_run("audits", name, tags, track, progress, output) as run,
        ):
            executor.journal = journal
            run.log_used_model(model)
            loading = time.perf_counter() - began
            deadline = deadline_of(limits, waiting_since, 1 + 2 * track)
            result = paced_audit(context, rows, label_map, executor, progress, deadline)
            result = replace(result, setup_seconds=result.setup_seconds + loading)
            if out is not None or track:
                write_audit(result, output.draft, title)
                output.commit()
                log_audit(run, Entry(title, result), rows, output.folder)
                run.log([(f"cost/{key}", it, 0) for key, it in result.cost.items()])
                run.log(params={"seed": seed, "split": rows.split}, tags={HOLDS: "audit"})
    return result
