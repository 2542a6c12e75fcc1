"""What `audit` and `check` do before their first text: load, refuse bad input, find workers."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from inspect import Parameter
from typing import cast

from textward.api.models import load_model, on_best_device
from textward.base.environment import in_job
from textward.data.dataset import Dataset
from textward.methods.context import Context
from textward.methods.executor import Executor
from textward.methods.registry import named_methods, require_resources
from textward.models.base import Classifier
from textward.spec.schema import AuditSpec, Count, Seed, Settings, validate


class Options(Settings):
    workers: Count
    seed: Seed

    @property
    def here(self) -> bool:
        """Whether to compute in this process. A job never does: a head may have no free CPU."""
        return self.workers == 1 and not in_job()

    def load(
        self, source: str | os.PathLike[str], trust_remote_code: bool, tau_test: float | None = None
    ) -> Classifier:
        model = load_model(source, tau_test=tau_test, trust_remote_code=trust_remote_code)
        return on_best_device(model) if self.here else model

    def executor(self) -> AbstractContextManager[Executor]:
        if self.here:
            return nullcontext(Executor())
        from textward.cluster.actors import actor_pool  # Ray takes a second to import

        return actor_pool(self.workers)


def limit_keywords(*declared: str) -> list[Parameter]:
    """A keyword for each key of `AuditSpec` that a function does not declare itself."""
    return [
        Parameter(
            key, Parameter.KEYWORD_ONLY, default=None, annotation=cast(type, it.annotation) | None
        )
        for key, it in AuditSpec.model_fields.items()
        if key not in declared
    ]


def audit_limits(**given: object) -> AuditSpec:
    """Validate keywords as a spec's `audit` section. None stands for the default."""
    if unknown := given.keys() - AuditSpec.model_fields:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if isinstance(surrogate := given.get("surrogate"), Classifier):
        given["surrogate"] = surrogate.fingerprint()
    paths = {key: os.fspath(it) for key, it in given.items() if isinstance(it, os.PathLike)}
    return validate(AuditSpec, {key: it for key, it in given.items() if it is not None} | paths)


def refuse_what_cannot_run(
    context: Context, rows: Dataset, label_map: Mapping[str, str] | None
) -> None:
    """Check the methods, labels and resources before a run or Ray starts."""
    named_methods(context, context.limits.methods)
    rows.classes(context.model.labels, label_map)
    require_resources(context.limits.methods, context.limits)


def audit_tags(title: str, context: Context, rows: Dataset) -> dict[str, object]:
    names = {"model": context.model.kind, "dataset": rows.name, "threat": context.threat.name}
    return {"name": title, **names}
