"""An audit: one verdict for each text, and the figures that follow from them."""

import platform
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import get_args

import numba
import numpy as np
import torch

from textward.attacks.replay import Replay
from textward.base.progress import SILENT, Progress
from textward.base.version import __version__
from textward.data.dataset import Dataset
from textward.evaluation.cascade import Cascade
from textward.evaluation.evidence import Evidence
from textward.evaluation.methods import CASCADE, fitting_methods, named_methods
from textward.evaluation.metrics import is_constant, macro_f1, warnings_for, wilson_interval
from textward.evaluation.random_rounds import RandomRounds
from textward.evaluation.results import AuditResult, Example, Verdict
from textward.evaluation.rounds import Rounds
from textward.models.base import NO_PREDICTION
from textward.threats.space import apply_edits
from textward.verifiers.executor import Executor
from textward.verifiers.method import Setting


def _verdict(known: Evidence | None, setting: Setting) -> tuple[Verdict, str | None]:
    if known is None:
        return "misclassified", None
    if known.witness is not None:
        return "broken", known.finder
    if setting.model.random or known.undecided(setting.threat.delta):
        return "unknown", None
    # With no budget, the clean forward pass has enumerated the whole space.
    return "certified", known.prover or "enumerate"


def _examples(rounds: Rounds) -> list[Example]:
    setting, data, examples = rounds.setting, rounds.data, []
    names: dict[int, str | None] = {NO_PREDICTION: None, **dict(enumerate(setting.model.labels))}
    names.update(zip(rounds.labels, data.required_labels(), strict=True))
    for row, (text, label) in enumerate(zip(data.texts, data.required_labels(), strict=True)):
        known = rounds.evidence.get(row)
        verdict, method = _verdict(known, setting)
        edits = known.witness if known else None
        attacks = {
            attack: {
                "text": apply_edits(text, it.edits),
                "prediction": names[it.winner],
                "edits": len(it.edits),
                "changes": list(it.edits),
                "in_space": it.in_space,
            }
            for attack, it in (known.successes.items() if known else ())
        }
        examples.append(
            Example(
                index=data.indices[row],
                text=text,
                label=label,
                prediction=label if known else names[rounds.winners[row]],
                verdict=verdict,
                method=method,
                witness=apply_edits(text, edits) if edits else None,
                witness_prediction=names[known.witness_class] if known and edits else None,
                edits=len(edits) if edits else None,
                changes=list(edits) if edits else None,
                safe_up_to=known.safe_up_to if known and not setting.model.random else None,
                reason=known.reason if known and verdict == "unknown" else None,
                space_size=setting.threat.space(text).count(),
                queries=known.queries if known else 0,
                truncated=setting.model.truncates(text),
                attacks=attacks,
                shares=rounds.shares(row),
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


def _any_wrong_class(known: Evidence) -> int | None:
    if known.witness is not None:
        return known.witness_class
    return next((it.winner for it in known.successes.values()), None)


def _summarise(rounds: Rounds) -> AuditResult:
    setting, data, rows = rounds.setting, rounds.data, _examples(rounds)
    by_delta, labels = rounds.by_delta(), data.required_labels()
    figures = asdict(by_delta[-1]) | {"any_attack": rounds.under_any_attack()}
    verdicts, sizes = Counter(row.verdict for row in rows), [row.space_size for row in rows]
    return AuditResult(
        delta=setting.threat.delta,
        accuracy=by_delta[-1],
        any_attack=figures["any_attack"],
        random=setting.model.random,
        evaluations=rounds.evaluations(),
        intervals={name: wilson_interval(it, len(rows)) for name, it in figures.items()},
        by_delta={str(budget): accuracy for budget, accuracy in enumerate(by_delta)},
        macro_f1={
            "clean": macro_f1(labels, [row.prediction for row in rows]),
            "upper": macro_f1(labels, [row.witness_prediction or row.prediction for row in rows]),
            "any_attack": rounds.f1_with(_any_wrong_class),
        },
        verdicts={verdict: verdicts[verdict] for verdict in get_args(Verdict)},
        trivial_certificates=sum(r.verdict == "certified" and r.space_size == 1 for r in rows),
        truncated=sum(row.truncated for row in rows),
        space_size={"largest": max(sizes), "total": sum(sizes)},
        constant=is_constant(rows),
        warnings=[*data.warnings(), *warnings_for(rows, rounds.results), *rounds.warnings()],
        methods=rounds.results,
        setup_seconds=rounds.setup_seconds,
        workers=rounds.executor.describe(),
        data=data.describe(),
        threat=setting.threat.describe(),
        limits=setting.limits.model_dump() | {"seed": setting.seed},
        fingerprints=_fingerprints(setting, data),
        rows=rows,
    )


def run_audit(
    setting: Setting,
    data: Dataset,
    *,
    label_map: Mapping[str, str] | None = None,
    among: Sequence[str] = CASCADE,
    adaptive: bool = True,
    executor: Executor | None = None,
    progress: Progress = SILENT,
) -> AuditResult:
    """Run the methods that `setting.limits` names, or else the cascade of those `among`.

    Without `adaptive`, a random model is only evaluated as published.
    """
    model, executor = setting.model, executor or Executor()
    named = named_methods(setting, setting.limits.methods)
    labels = data.label_ids(model.labels, label_map).tolist()
    executor.share(setting)
    rounds = (RandomRounds if model.random else Cascade)(setting, data, labels, executor, progress)
    if isinstance(rounds, RandomRounds):
        rounds.adaptive = adaptive
    rounds.meet_originals()
    if setting.earlier:
        rounds.run_named([Replay(setting)])
    if named:
        rounds.run_named(named)
    else:
        rounds.run_cascade([it for it in fitting_methods(setting, among) if it.confined()])
    return _summarise(rounds)
