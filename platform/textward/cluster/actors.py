"""An executor on Ray actors, each of which holds the model on a device of its own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ray
import torch
from ray.exceptions import RayError, RayTaskError

from textward.base.errors import InputError, RunError, TextwardError
from textward.cluster.session import node_sizes, ray_session
from textward.models.devices import best_device
from textward.verifiers.executor import Executor, Job
from textward.verifiers.method import Setting

_JOBS_IN_FLIGHT = 2  # for each actor, so that none waits for the driver


class Worker:
    def hold(self, setting: Setting) -> None:
        torch.set_num_threads(1)
        for model in filter(None, (setting.model, setting.surrogate)):
            model.place(best_device(bool(ray.get_gpu_ids())))
        self._setting = setting

    def call(self, function: Callable[[Setting, Job], object], job: Job) -> object:
        return function(self._setting, job)


def fetch(references: Any) -> Any:
    try:
        return ray.get(references)
    except RayTaskError as error:
        if isinstance(error.cause, TextwardError):
            raise error.cause from None
        raise RunError(
            f"A worker failed: {error.cause!r}. Run with --workers 1 to debug."
        ) from error
    except RayError as error:
        raise RunError(f"A worker was lost ({type(error).__name__}). Check its memory.") from error


class RayExecutor(Executor):
    def __init__(self, workers: int) -> None:
        super().__init__()
        self.capacity = _JOBS_IN_FLIGHT * workers
        gpus = int(sum(gpus for _, gpus in node_sizes()))
        actor = ray.remote(Worker)
        self._actors: list[Any] = [
            actor.options(num_cpus=1, num_gpus=int(index < gpus)).remote()
            for index in range(workers)
        ]
        self._running: dict[Any, tuple[int, object]] = {}
        self._loads = [0] * workers

    def share(self, shared: object) -> None:
        stored = ray.put(shared)
        fetch([actor.hold.remote(stored) for actor in self._actors])

    def broadcast(self, function: Callable[[Any, Job], object], job: Job) -> None:
        fetch([actor.call.remote(function, job) for actor in self._actors])

    def submit(self, function: Callable[[Any, Job], object], job: Job, tag: object) -> None:
        idlest = self._loads.index(min(self._loads))
        self._loads[idlest] += 1
        self._running[self._actors[idlest].call.remote(function, job)] = (idlest, tag)

    def collect(self) -> tuple[Any, Any]:
        (ready,), _ = ray.wait(list(self._running))
        worker, tag = self._running.pop(ready)
        self._loads[worker] -= 1
        return tag, fetch(ready)

    def close(self) -> None:
        for actor in self._actors:
            ray.kill(actor)


def total_cpus() -> int:
    return int(sum(cpus for cpus, _ in node_sizes()))


class ActorsOnDemand:
    """One pool for several audits, since actors take seconds to start."""

    def __init__(self) -> None:
        self._pool: RayExecutor | None = None

    def executor(self) -> Executor | None:
        if self._pool is None and total_cpus() > 1:
            self._pool = RayExecutor(total_cpus())
        return self._pool

    def close(self) -> None:
        if self._pool:
            self._pool.close()


@contextmanager
def actor_pool(workers: int) -> Iterator[Executor]:
    if workers > total_cpus():
        raise InputError(
            f"--workers {workers} needs as many CPUs, but there are {total_cpus()}. Lower it."
        )
    with ray_session():
        executor = RayExecutor(workers)
        try:
            yield executor
        finally:
            executor.close()
