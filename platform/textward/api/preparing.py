"""What `audit` and `check` do before their first text: load, refuse bad input, find workers."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext

from textward.api.models import load_model, on_best_device
from textward.base.environment import in_job
from textward.data.dataset import Dataset
from textward.methods.base import Context
from textward.methods.executor import Executor
from textward.methods.registry import named_methods, require_resources
from textward.models.base import Classifier
from textward.spec.schema import Count, Seed, Settings


class Options(Settings):
    workers: Count
    seed: Seed

    @property
    def here(self) -> bool:
        """In a job even one worker is an actor, as a head may have no CPU to spare."""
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


def refuse_what_cannot_run(
    context: Context, rows: Dataset, label_map: Mapping[str, str] | None
) -> None:
    """Before a run or Ray starts."""
    named_methods(context, context.limits.methods)
    rows.classes(context.model.labels, label_map)
    require_resources(context.limits.methods, context.limits)


def audit_tags(title: str, context: Context, rows: Dataset) -> dict[str, object]:
    names = {"model": context.model.kind, "dataset": rows.name, "threat": context.threat.name}
    return {"name": title, **names}
