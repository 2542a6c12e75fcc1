"""`audit`."""

import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from textward.api.models import load_model, title_of
from textward.api.preparing import Options, audit_tags, refuse_what_cannot_run
from textward.base.errors import InputError
from textward.base.files import claim_output, fingerprint
from textward.base.journal import JOURNAL, Journal, claim_unfinished
from textward.base.progress import SILENT, Progress
from textward.data.dataset import Dataset
from textward.data.loading import open_data
from textward.evaluation.audit import run_audit
from textward.evaluation.results import AuditResult
from textward.models.base import Classifier
from textward.models.function import FunctionModel, ScoringFunction
from textward.reports.comparison import Entry
from textward.reports.pages import write_audit
from textward.spec.schema import AuditSpec, Reading, validate
from textward.threats.tables import TableSource
from textward.threats.threat import Threat, threat_of
from textward.tracking.results import log_audit
from textward.tracking.runs import open_run
from textward.tracking.store import HOLDS
from textward.verifiers.method import Setting

_PROBE_TEXTS = 32


def _subject(setting: Setting, rows: Dataset, label_map: Mapping[str, str] | None) -> str:
    hashed = (setting.model, setting.surrogate, setting.threat, rows)
    hashes = [it.fingerprint() for it in hashed if it is not None]
    return fingerprint(hashes, setting.limits.model_dump(), setting.seed, dict(label_map or {}))


def audit(
    model: Classifier | ScoringFunction | str | os.PathLike[str],
    data: Dataset | str | os.PathLike[str],
    threat: Threat | TableSource,
    delta: int | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    methods: Sequence[str] = (),
    labels: Sequence[str] = (),
    label_map: Mapping[str, str] | None = None,
    split: str | None = None,
    limit: int | None = None,
    max_queries: int | None = None,
    max_states: int | None = None,
    max_candidates: int | None = None,
    surrogate: Classifier | str | os.PathLike[str] | None = None,
    transfer_with: str | None = None,
    beam_width: int | None = None,
    draws: int | None = None,
    synonyms: str | os.PathLike[str] | None = None,
    synonym_vectors: str | os.PathLike[str] | None = None,
    encoder: str | os.PathLike[str] | None = None,
    tau_test: float | None = None,
    trust_remote_code: bool = False,
    workers: int = 1,
    seed: int = 0,
    resume: bool = False,
    track: bool = True,
    force: bool = False,
    progress: Progress = SILENT,
) -> AuditResult:
    """Give every text a verdict: misclassified, broken, certified or unknown.

    With no `methods` the cascade runs. `model` may be a function from a list of texts to rows of
    scores, with `labels` naming the columns. `seed` fixes the sample that `limit` takes, the
    attacks, and a patched model's noise. With `resume`, what an interrupted audit in `out` has
    finished is not done again.
    """
    began = time.perf_counter()
    options = validate(Options, {"workers": workers, "seed": seed})
    given = {
        "max_queries": max_queries,
        "max_states": max_states,
        "max_candidates": max_candidates,
        "surrogate": surrogate.fingerprint() if isinstance(surrogate, Classifier) else surrogate,
        "transfer_with": transfer_with,
        "beam_width": beam_width,
        "draws": draws,
        "synonyms": synonyms,
        "synonym_vectors": synonym_vectors,
        "encoder": encoder,
    }
    chosen = {
        key: os.fspath(value) if isinstance(value, os.PathLike) else value
        for key, value in given.items()
        if value is not None
    }
    limits = validate(AuditSpec, {"methods": methods, "limit": limit, **chosen})
    if out is not None:
        claim_output(Path(out) / "result.json", force or (resume and Path(out, JOURNAL).exists()))
        claim_unfinished(Path(out), resume, force)
    elif resume:
        raise InputError("resume needs the folder of the interrupted audit. Pass out=.")
    threat, title = threat_of(threat, delta), title_of(model)
    rows = data if isinstance(data, Dataset) else open_data(data, split, Reading())
    rows = rows.sample(limit, seed)
    if isinstance(model, str | os.PathLike):
        model = options.load(model, trust_remote_code, tau_test)
    elif tau_test is not None:
        raise InputError("tau_test applies when a model is loaded. Pass it to load_model.")
    elif not isinstance(model, Classifier):
        model = FunctionModel(model, labels, rows.texts[:_PROBE_TEXTS])
    if isinstance(surrogate, str | os.PathLike):
        surrogate = load_model(surrogate, trust_remote_code=trust_remote_code)
    setting = Setting(model, threat, limits, seed, surrogate)
    refuse_what_cannot_run(setting, rows, label_map)
    journal = (
        Journal()
        if out is None
        else Journal(Path(out, JOURNAL), _subject(setting, rows, label_map), resume)
    )
    name = f"{title} on {rows.name}, {threat.name} δ={threat.delta}"
    tags = audit_tags(title, setting, rows)
    with (
        options.executor() as executor,
        open_run("audits", name, tags, track, progress, journal) as run,
    ):
        executor.journal = journal
        loading = time.perf_counter() - began
        result = run_audit(setting, rows, label_map=label_map, executor=executor, progress=progress)
        result = replace(result, setup_seconds=result.setup_seconds + loading)
        if out is not None or track:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch if out is None else out)
                write_audit(result, folder, title)
                log_audit(run, Entry(title, result), rows, folder)
                run.log(params={"seed": seed, "split": rows.split}, tags={HOLDS: "audit"})
    journal.discard()
    return result
