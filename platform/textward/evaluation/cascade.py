"""The audit loop: run each method on the cases that a judge gives it, and tally the result."""

import time
from collections.abc import Callable, Sequence

from textward.base.progress import Progress
from textward.evaluation.judge import Judge
from textward.evaluation.tally import Tally
from textward.methods.base import Method
from textward.methods.context import Context


def _warm_up(context: Context, make: Callable[[Context], Method]) -> None:
    make(context).warm_up()


def run_methods(
    judge: Judge,
    named: Sequence[Method],
    cascade: Sequence[Method],
    tally: Tally,
    progress: Progress,
) -> None:
    """Run the named methods, and then the cascade.

    Each named method gets every text and the whole query budget. Those of the cascade get what is
    still undecided, and share each text's queries.
    """
    for place, method in enumerate([*named, *cascade]):
        shared = place >= len(named)
        counts = tally.of(method, alone=not shared or place == 0)
        if obstacle := method.threat_obstacle():
            counts.causes.append(obstacle)
            continue
        findings, seconds = [], 0.0
        if cases := judge.cases(method, cascade if shared else ()):
            if counts.setup_seconds is None:
                began = time.perf_counter()
                judge.executor.broadcast(_warm_up, method.maker())
                counts.setup_seconds = time.perf_counter() - began
            began = time.perf_counter()
            findings = judge.examine(method, cases, shared, progress)
            seconds = time.perf_counter() - began
        counts.add(judge, cases, findings, seconds)
