"""An audit: one verdict for each text, and the figures that follow from them."""

import platform
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from typing import get_args

import numba
import numpy as np
import torch

from textward.base.progress import SILENT, Progress
from textward.base.version import __version__
from textward.data.dataset import Dataset
from textward.evaluation.cascade import Cascade, surviving
from textward.evaluation.evidence import Evidence
from textward.evaluation.methods import METHODS, fitting_methods, named_methods
from textward.evaluation.metrics import is_constant, macro_f1, warnings_for, wilson_interval
from textward.evaluation.results import Accuracy, AuditResult, Example, Verdict
from textward.models.base import NO_PREDICTION, predictions
from textward.threats.space import apply_edits
from textward.verifiers.executor import Executor
from textward.verifiers.method import Setting


def _verdict(known: Evidence | None, delta: int) -> tuple[Verdict, str | None]:
    if known is None:
        return "misclassified", None
    if known.witness is not None:
        return "broken", known.finder
    # With no budget, the clean forward pass has enumerated the whole space.
    return (
        ("unknown", None) if known.undecided(delta) else ("certified", known.prover or "enumerate")
    )


def _examples(
    setting: Setting,
    data: Dataset,
    names: Mapping[int, str | None],
    winners: Sequence[int],
    evidence: Mapping[int, Evidence],
) -> list[Example]:
    examples = []
    for row, (text, label) in enumerate(zip(data.texts, data.required_labels(), strict=True)):
        known = evidence.get(row)
        verdict, method = _verdict(known, setting.threat.delta)
        edits = known.witness if known else None
        examples.append(
            Example(
                index=data.indices[row],
                text=text,
                label=label,
                prediction=label if known else names[winners[row]],
                verdict=verdict,
                method=method,
                witness=apply_edits(text, edits) if edits else None,
                witness_prediction=names[known.witness_class] if known else None,
                edits=len(edits) if edits else None,
                changes=list(edits) if edits else None,
                safe_up_to=known.safe_up_to if known else None,
                reason=known.reason if known and verdict == "unknown" else None,
                space_size=setting.threat.space(text).count(),
                queries=known.queries if known else 0,
                truncated=setting.model.truncates(text),
            )
        )
    return examples


def _fingerprints(setting: Setting, data: Dataset) -> dict[str, object]:
    libraries = {library.__name__: str(library.__version__) for library in (torch, np, numba)}
    return {
        "model": setting.model.fingerprint(),
        "data": data.fingerprint(),
        "threat": setting.threat.fingerprint(),
        "versions": {"textward": __version__, "python": platform.python_version(), **libraries},
    }


def _summarise(cascade: Cascade, data: Dataset, rows: list[Example]) -> AuditResult:
    setting, total = cascade.setting, len(rows)
    delta, labels = setting.threat.delta, data.required_labels()
    lower, upper = (surviving(cascade.evidence, delta, proved) for proved in (True, False))
    by_delta = {
        str(budget): Accuracy(lower[0] / total, lower[budget] / total, upper[budget] / total)
        for budget in range(delta + 1)
    }
    accuracy, verdicts = by_delta[str(delta)], Counter(row.verdict for row in rows)
    sizes = [row.space_size for row in rows]
    return AuditResult(
        delta=delta,
        accuracy=accuracy,
        intervals={name: wilson_interval(it, total) for name, it in asdict(accuracy).items()},
        by_delta=by_delta,
        macro_f1={
            "clean": macro_f1(labels, [row.prediction for row in rows]),
            "upper": macro_f1(labels, [row.witness_prediction or row.prediction for row in rows]),
        },
        verdicts={verdict: verdicts[verdict] for verdict in get_args(Verdict)},
        trivial_certificates=sum(r.verdict == "certified" and r.space_size == 1 for r in rows),
        truncated=sum(row.truncated for row in rows),
        space_size={"largest": max(sizes), "total": sum(sizes)},
        constant=is_constant(rows),
        warnings=[*data.warnings(), *warnings_for(rows, cascade.results)],
        methods=cascade.results,
        setup_seconds=cascade.setup_seconds,
        data=data.describe(),
        threat=setting.threat.describe(),
        limits=setting.limits.model_dump(),
        fingerprints=_fingerprints(setting, data),
        rows=rows,
    )


def run_audit(
    setting: Setting,
    data: Dataset,
    *,
    label_map: Mapping[str, str] | None = None,
    among: Collection[str] = METHODS,
    executor: Executor | None = None,
    progress: Progress = SILENT,
) -> AuditResult:
    """Run the methods that `setting.limits` names, or else the cascade of those `among`."""
    model, executor = setting.model, executor or Executor()
    named = named_methods(setting, setting.limits.methods)
    labels = data.label_ids(model.labels, label_map).tolist()
    winners = predictions(model.scores(data.texts)).tolist()
    evidence = {
        row: Evidence(data.texts[row], label)
        for row, label in enumerate(labels)
        if winners[row] == label
    }
    executor.share(setting)
    cascade = Cascade(setting, list(evidence.values()), len(data), executor, progress)
    for method in named:
        cascade.run_on_all(method)
    for method in [] if named else fitting_methods(setting):
        if method.name in among:
            cascade.run_on_undecided(method)
    names: dict[int, str | None] = {NO_PREDICTION: None, **dict(enumerate(model.labels))}
    names.update(zip(labels, data.required_labels(), strict=True))
    return _summarise(cascade, data, _examples(setting, data, names, winners, evidence))
