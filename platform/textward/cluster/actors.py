"""An executor on Ray actors, each of which holds the model on a device of its own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import ray
import torch
from ray.exceptions import ObjectLostError, RayActorError

from textward.base.errors import RunError
from textward.cluster.outcomes import fetch
from textward.cluster.session import check_workers, ray_session, total_cpus, total_gpus
from textward.methods.context import Context
from textward.methods.executor import Done, Executor, Job, work
from textward.models.devices import best_device
from textward.spec.schema import Resources

_JOBS_IN_FLIGHT = 2  # for each actor, so that none waits for the driver
_ATTEMPTS = 3  # a job that takes so many actors down is the cause of it
_LOST = (RayActorError, ObjectLostError)


class Worker:
    def hold(self, context: Context) -> None:
        torch.set_num_threads(1)
        for model in filter(None, (context.model, context.surrogate)):
            model.place(best_device(bool(ray.get_gpu_ids())))
        self._setting = context

    def place(self) -> dict[str, Any]:
        node = ray.get_runtime_context().get_node_id()
        return {"node": node, "gpus": list(map(str, ray.get_gpu_ids()))}

    def call(self, function: Callable[[Context, Job], object], job: Job) -> Done:
        return work(self._setting, function, job)


@dataclass
class _Task:
    function: Callable[[Any, Any], object]
    job: object
    tag: object
    attempts: int = 0
    actor: Any = None


class RayExecutor(Executor):
    """Runs jobs on Ray actors, one to each GPU. A lost actor is replaced, and its jobs redone.

    A replacement gets work only once it runs, so the others go on if there is no room for it.
    """

    def __init__(self, workers: int, gpus: int | None = None) -> None:
        super().__init__()
        self.capacity = _JOBS_IN_FLIGHT * workers
        gpus = total_gpus() if gpus is None else gpus
        self._gpus = {_new_actor(index < gpus): index < gpus for index in range(workers)}
        self._starting: dict[Any, Any] = {}  # the reference of its `hold` → actor
        self._running: dict[Any, _Task] = {}
        self._backlog: list[_Task] = []
        self._failed_starts = 0

    def _ready(self) -> list[Any]:
        return [actor for actor in self._gpus if actor not in self._starting.values()]

    def _replace(self, actor: Any) -> None:
        if actor in self._gpus:
            ray.kill(actor)
            has_gpu = self._gpus.pop(actor)
            self._gpus[fresh := _new_actor(has_gpu)] = has_gpu
            self._starting[fresh.hold.remote(self._shared)] = fresh

    def _on_each(self, calls: dict[Any, Any]) -> list[Any]:
        outcomes = []
        for actor, reference in calls.items():
            try:
                outcomes.append(fetch(reference))
            except RunError as error:
                if not isinstance(error.__cause__, _LOST):
                    raise
                self._replace(actor)
        return outcomes

    def describe(self) -> list[dict[str, Any]]:
        return self._on_each({actor: actor.place.remote() for actor in self._ready()})

    def share(self, context: Context) -> None:
        super().share(context)
        self._shared, late = ray.put(context), self._starting.values()
        calls = {actor: actor.hold.remote(self._shared) for actor in self._gpus}
        self._starting = {calls.pop(actor): actor for actor in late}
        self._on_each(calls)

    def broadcast(self, function: Callable[[Any, Job], object], job: Job) -> None:
        self._on_each({actor: actor.call.remote(function, job) for actor in self._ready()})

    def _dispatch(self) -> None:
        while self._backlog and (ready := self._ready()):
            task, busy = self._backlog.pop(0), [it.actor for it in self._running.values()]
            task.actor = min(ready, key=busy.count)
            self._running[task.actor.call.remote(task.function, task.job)] = task

    def submit(self, function: Callable[[Any, Job], object], job: Job, tag: object) -> None:
        self._backlog.append(_Task(function, job, tag))
        self._dispatch()

    def wait(self) -> tuple[Any, Done]:
        while True:
            (done,), _ = ray.wait([*self._starting, *self._running])
            task, started = self._running.pop(done, None), self._starting.pop(done, None)
            try:
                outcome = fetch(done)
                if task:
                    return task.tag, outcome
            except RunError as error:
                attempts = task.attempts if task else self._failed_starts // self.capacity
                if attempts + 1 == _ATTEMPTS or not isinstance(error.__cause__, _LOST):
                    raise
                self._failed_starts += not task
                self._replace(task.actor if task else started)
                if task:
                    task.attempts += 1
                    self._backlog.append(task)
            self._dispatch()

    def close(self) -> None:
        for actor in self._gpus:
            ray.kill(actor)


def _new_actor(has_gpu: bool) -> Any:
    return ray.remote(Worker).options(num_cpus=1, num_gpus=int(has_gpu)).remote()


class ActorsOnDemand:
    """A pool of actors that starts on first use, and serves all of a sweep's test audits.

    It starts when the trials have ended, so the two never wait for each other's resources.
    """

    def __init__(self, resources: Resources) -> None:
        self._on_gpus = resources.gpus > 0
        self._pool: RayExecutor | None = None

    def executor(self) -> Executor:
        if self._pool is None:
            # Actors on CPUs would hold up those on GPUs.
            workers = max(1, total_gpus() if self._on_gpus else total_cpus())
            if workers == 1 and not self._on_gpus:
                return Executor()
            self._pool = RayExecutor(workers, workers if self._on_gpus else 0)
        return self._pool

    def close(self) -> None:
        if self._pool:
            self._pool.close()


@contextmanager
def actor_pool(workers: int) -> Iterator[Executor]:
    check_workers(workers)
    with ray_session():
        executor = RayExecutor(workers)
        try:
            yield executor
        finally:
            executor.close()
