"""An audit: one verdict for each text, and the figures that follow from them."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict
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
from textward.evaluation.cascade import Cascade
from textward.evaluation.fingerprints import LabelMap, suite_fingerprints
from textward.evaluation.metrics import macro_f1, wilson_interval
from textward.evaluation.random_rounds import RandomRounds
from textward.evaluation.results import AuditResult, Example, Verdict
from textward.evaluation.rounds import Rounds
from textward.evaluation.tally import Census
from textward.evaluation.totals import Part, Totals
from textward.methods.base import Context
from textward.methods.executor import Executor
from textward.methods.registry import CASCADE, fitting_methods, named_methods

_PART = 8192  # texts; only one part's evidence is in memory


def _fingerprints(context: Context, data: Dataset, label_map: LabelMap) -> dict[str, object]:
    libraries = {library.__name__: str(library.__version__) for library in (torch, np, numba)}
    return {
        "model": context.model.fingerprint(),
        "configuration": fingerprint(context.model.configuration()),
        **suite_fingerprints(context, data, label_map),
        "versions": {"textward": __version__, "python": platform.python_version(), **libraries},
    }


class _Audit:
    """Takes in one part after another."""

    def __init__(self, context: Context, data: Dataset, executor: Executor) -> None:
        self._setting, self._data, self._executor = context, data, executor
        self._rows, self._census = Spool[Example](), Census()
        self._parts: list[Part] = []
        self._warnings: list[str] = []
        self._seen = 0  # texts that the model was trained on
        self.warmed: dict[str, float] = {}

    def add(self, rounds: Rounds, names: Mapping[int, str]) -> None:
        rows = rounds.examples(names)
        self._rows.extend(rows)
        self._census.add(rows)
        self._parts.append(rounds.part())
        self._warnings += rounds.warnings()
        if len(known := self._setting.model.trained_on):
            self._seen += int(is_among(text_keys(rounds.data.texts), known).sum())

    def result(self, label_map: LabelMap) -> AuditResult:
        context, data, census, rows = self._setting, self._data, self._census, self._rows
        totals = Totals(self._parts)
        by_delta = totals.by_delta()
        figures = asdict(by_delta[-1]) | {"any_attack": totals.any_attack()}
        named = context.limits.methods or context.model.random
        methods = {name: it for name, it in totals.methods().items() if it.examples or named}
        skipped = [
            f"{name} {'gave no figure' if it.examples else 'did not run'}: {it.skipped}."
            for name, it in methods.items()
            if it.skipped and (context.limits.methods or census.untried)
        ]
        warnings = [
            *data.warnings(),
            *context.threat.warnings(),
            *context.model.warnings(),
            *overlap_warning(self._seen, len(rows)),
            *skipped,
            *census.warnings(),
            *self._warnings,
            *self._executor.journal.notes,
        ]
        return AuditResult(
            delta=context.threat.delta,
            accuracy=by_delta[-1],
            any_attack=figures["any_attack"],
            random=context.model.random,
            evaluations=self._parts[0].evaluations,
            intervals={name: wilson_interval(it, len(rows)) for name, it in figures.items()},
            by_delta={str(budget): accuracy for budget, accuracy in enumerate(by_delta)},
            macro_f1={
                "clean": macro_f1(census.clean),
                "upper": macro_f1(census.attacked),
                "any_attack": totals.any_attack_f1(),
            },
            verdicts={verdict: census.verdicts[verdict] for verdict in get_args(Verdict)},
            trivial_certificates=census.trivial_certificates,
            truncated=census.truncated,
            space_size=census.space_size,
            constant=census.constant,
            warnings=warnings,
            methods=methods,
            setup_seconds=sum(self.warmed.values()),
            workers=self._executor.describe(),
            data=data.describe(),
            threat=context.threat.describe(),
            limits=context.limits.model_dump() | {"seed": context.seed},
            fingerprints=_fingerprints(context, data, label_map),
            untried=census.untried,
            rows=rows.settled(),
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
    """Run the methods that `setting.limits` names, or else the cascade of those `among`.

    Without `adaptive`, a random model is only evaluated as published.
    """
    model, executor = context.model, executor or Executor()
    named = named_methods(context, context.limits.methods)
    cascade = [] if named else [it for it in fitting_methods(context, among) if it.confined()]
    classes = data.classes(model.labels, label_map)
    names, audit = {at: name for name, at in classes.items()}, _Audit(context, data, executor)
    executor.share(context)
    # A random model's figures are minima of means, which do not add up over parts.
    size = len(data) if model.random else _PART
    whole, each = (SILENT, progress) if len(data) <= size else (progress, SILENT)
    with whole.bar("auditing", len(data)) as advance:
        for part in data.parts(size):
            labels = [classes[label] for label in part.required_labels()]
            rounds = (RandomRounds if model.random else Cascade)(
                context, part, labels, executor, each
            )
            rounds.warmed = audit.warmed
            if isinstance(rounds, RandomRounds):
                rounds.adaptive = adaptive
            rounds.meet_originals()
            rounds.run_named([Replay(context), *named] if context.earlier else named)
            rounds.run_cascade(cascade)
            audit.add(rounds, names)
            advance(len(part))
    return audit.result(label_map)
