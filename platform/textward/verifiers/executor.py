"""Where a method's work runs. This one works in-process; `cluster` has the one on Ray actors."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


class Executor:
    """Calls `function(shared, job)`, where `shared` is handed to each worker once."""

    def __init__(self) -> None:
        self.capacity = 1  # how many jobs to keep submitted
        self._waiting: deque[tuple[Callable[[Any, Any], Any], Any, Any]] = deque()

    def share(self, shared: object) -> None:
        self._shared = shared

    def broadcast(self, function: Callable[[Any, Job], object], job: Job) -> None:
        """Run a job on every worker."""
        function(self._shared, job)

    def submit(self, function: Callable[[Any, Job], object], job: Job, tag: object) -> None:
        self._waiting.append((function, job, tag))

    def collect(self) -> tuple[Any, Any]:
        """Wait for any submitted job, and return its tag and outcome."""
        function, job, tag = self._waiting.popleft()
        return tag, function(self._shared, job)

    def map(
        self,
        function: Callable[[Any, Job], Outcome],
        jobs: Sequence[Job],
        finished: Callable[[Outcome], object],
    ) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        submitted = 0
        while len(outcomes) < len(jobs):
            while submitted < min(len(jobs), len(outcomes) + self.capacity):
                self.submit(function, jobs[submitted], submitted)
                submitted += 1
            index, outcome = self.collect()
            outcomes[index] = outcome
            finished(outcome)
        return [outcomes[index] for index in range(len(jobs))]
