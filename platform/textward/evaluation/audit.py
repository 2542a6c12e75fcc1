"""An audit: one verdict for each text, and the figures that follow from them."""

import platform
from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain
from typing import get_args

import numba
import numpy as np
import torch

from textward.attacks.replay import Replay
from textward.base.files import fingerprint
from textward.base.progress import SILENT, Progress
from textward.base.spool import Spool
from textward.base.version import __version__
from textward.data.dataset import Dataset
from textward.data.duplicates import is_among, overlap_warning, text_keys
from textward.evaluation.cascade import run_methods
from textward.evaluation.deterministic import DeterministicJudge
from textward.evaluation.fingerprints import LabelMap, suite_fingerprints
from textward.evaluation.metrics import macro_f1, wilson_interval
from textward.evaluation.monte_carlo import MonteCarloJudge
from textward.evaluation.results import AuditResult, Example, Verdict
from textward.evaluation.tally import Tally
from textward.evaluation.warnings import tally_warnings
from textward.methods.context import Context
from textward.methods.executor import Executor
from textward.methods.registry import CASCADE, METHODS, fitting_methods, named_methods

_PART = 8192  # texts; only one part's evidence is in memory


def _fingerprints(context: Context, data: Dataset, label_map: LabelMap) -> dict[str, object]:
    libraries = {library.__name__: str(library.__version__) for library in (torch, np, numba)}
    return {
        "model": context.model.fingerprint(),
        "configuration": fingerprint(context.model.configuration()),
        **suite_fingerprints(context, data, label_map),
        "versions": {"textward": __version__, "python": platform.python_version(), **libraries},
    }


def _result(
    context: Context,
    data: Dataset,
    label_map: LabelMap,
    tally: Tally,
    rows: Sequence[Example],
    trained_on: int,
    notes: list[str],
    executor: Executor,
) -> AuditResult:
    by_delta, named = tally.by_delta(), context.limits.methods
    accuracy = by_delta[str(context.threat.delta)]
    figures = asdict(accuracy) | {"any_attack": tally.any_attack()}
    methods = {name: it.result(tally.total) for name, it in tally.methods.items()}
    methods = {
        key: it for key, it in methods.items() if it.examples or named or context.model.random
    }
    skipped = [
        f"{name} {'gave no figure' if it.examples else 'did not run'}: {it.skipped}."
        for name, it in methods.items()
        if it.skipped and (named or tally.untried)
    ]
    given = (data.warnings(), context.threat.warnings(), context.model.warnings())
    overlap = overlap_warning(trained_on, tally.total)
    return AuditResult(
        delta=context.threat.delta,
        accuracy=accuracy,
        any_attack=figures["any_attack"],
        random=context.model.random,
        evaluations=tally.evaluations(),
        intervals={name: wilson_interval(it, tally.total) for name, it in figures.items()},
        by_delta=by_delta,
        macro_f1={name: macro_f1(it) for name, it in tally.confusions.items()},
        verdicts={verdict: tally.verdicts[verdict] for verdict in get_args(Verdict)},
        trivial_certificates=tally.trivial_certificates,
        truncated=tally.truncated,
        space_size=tally.space_size,
        constant=tally.constant,
        warnings=[
            *chain(*given, overlap),
            *skipped,
            *tally_warnings(tally),
            *notes,
            *executor.journal.notes,
        ],
        methods=methods,
        setup_seconds=sum(it.setup_seconds or 0.0 for it in tally.methods.values()),
        workers=executor.describe(),
        data=data.describe(),
        threat=context.threat.describe(),
        limits=context.limits.model_dump() | {"seed": context.seed},
        fingerprints=_fingerprints(context, data, label_map),
        untried=tally.untried,
        rows=rows,
    )


def run_audit(
    context: Context,
    data: Dataset,
    *,
    label_map: LabelMap = None,
    among: Sequence[str] = CASCADE,
    adaptive: bool = True,
    executor: Executor | None = None,
    progress: Progress = SILENT,
) -> AuditResult:
    """Run the methods that `context.limits` names, or else the cascade of those `among`.

    Without `adaptive`, a random model is only evaluated as published.
    """
    model, executor = context.model, executor or Executor()
    named = named_methods(context, context.limits.methods)
    cascade = [] if named else [it for it in fitting_methods(context, among) if it.confined()]
    classes = data.classes(model.labels, label_map)
    names = {at: name for name, at in classes.items()}
    tally, rows, trained_on = Tally(context.threat), Spool[Example](), 0
    notes = [
        f"{it.name} is another package's verifier. Its certificates are only as sound as its code."
        for it in named
        if it.proves and it.name not in METHODS
    ]
    named = [Replay(context), *named] if context.earlier else named
    context.meter.queries += model.probe_queries
    executor.share(context)
    # A random model's figures are minima of means, which do not add up over parts.
    size = len(data) if model.random else _PART
    whole, each = (SILENT, progress) if len(data) <= size else (progress, SILENT)
    with whole.bar("auditing", len(data)) as advance:
        for part in data.parts(size):
            labels = [classes[label] for label in part.required_labels()]
            judge = (
                MonteCarloJudge(context, part, labels, adaptive)
                if model.random
                else DeterministicJudge(context, part, labels)
            )
            run_methods(judge, named, cascade, tally, executor, each)
            rows.extend(examples := judge.examples(names))
            tally.add(judge, examples)
            notes += judge.warnings()
            if len(model.trained_on):
                trained_on += int(is_among(text_keys(part.texts), model.trained_on).sum())
            advance(len(part))
    return _result(context, data, label_map, tally, rows.settled(), trained_on, notes, executor)
