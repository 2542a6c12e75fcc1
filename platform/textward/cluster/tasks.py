"""Running functions as Ray tasks that have a trial's resources."""

from collections.abc import Callable
from typing import TypeVar

import ray

from textward.cluster.outcomes import fetch
from textward.spec.schema import Resources

Outcome = TypeVar("Outcome")


def on_workers(jobs: list[Callable[[], Outcome]], resources: Resources) -> list[Outcome]:
    @ray.remote(num_cpus=resources.cpus, num_gpus=resources.gpus, max_calls=1)
    def call(job: Callable[[], Outcome]) -> Outcome:
        return job()

    return list(fetch([call.remote(job) for job in jobs]))
