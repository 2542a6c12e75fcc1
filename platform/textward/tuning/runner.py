"""Running trials on Ray Tune. All studies share one Tuner, so no core waits for a study."""

import json
import logging
import os
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ray import tune
from ray.exceptions import RayTaskError
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from textward.base.progress import Advance, Progress
from textward.evaluation.bases import Base
from textward.evaluation.plan import Plan
from textward.evaluation.scores import Score
from textward.tracking.records import study_tags
from textward.tracking.runs import Run
from textward.tuning.studies import Studies
from textward.tuning.trials import Trial, lags_behind
from textward_trainables.training import train_defense

_TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the newer output prints a banner even when told to be silent
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # MLflow has the curves
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Ctrl-C must not pass for a finished sweep
    "TUNE_WARN_EXCESSIVE_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S": "0",
}


class Dispatcher:
    """Hands out trials, and keeps their records and their MLflow runs up to date."""

    def __init__(
        self,
        plan: Plan,
        trials: list[Trial],
        studies: Studies | None,
        parent: Run,
        advance: Advance,
    ) -> None:
        self._plan, self._studies, self._parent, self._advance = plan, studies, parent, advance
        self._waiting = deque(trials)
        self.started: dict[str, Trial] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its searcher and scheduler, but nothing reads that back."""
        return {}

    def start(self, trial_id: str) -> dict[str, Any]:
        trial = self.started[trial_id] = self._waiting.popleft()
        if self._studies:
            self._studies.ask(trial)
        tags = study_tags(self._plan, self._plan.studies[trial.study])
        # Opened here, the run stays the same when Tune restarts the trial.
        trial.run = self._parent.start(trial.name, tags, child=not trial.linked)
        values, run = json.dumps(trial.values), asdict(trial.run)
        return {"study": trial.study, "values": values, "seed": trial.seed, "run": run}

    def continues(self, trial_id: str, report: dict[str, Any]) -> bool:
        trial, search = self.started[trial_id], self._plan.spec.search
        self._advance(report["progress"] - trial.progress)
        trial.progress = report["progress"]
        trial.divergence = json.loads(report["divergence"])
        if best := json.loads(report["best"]):
            trial.history[trial.progress] = Score.parse(best)
        if trial.linked or not search.early_stopping or len(search.objective) > 1:
            return True
        return not lags_behind(trial, list(self.started.values()), self._plan.figures[0])

    def end(self, tuned: TuneTrial, failed: bool) -> None:
        trial = self.started[tuned.trial_id]
        if failed:
            error = tuned.get_pickled_error() or tuned.get_error()
            cause = error.cause if isinstance(error, RayTaskError) else error
            trial.error = " ".join(f"{type(cause).__name__}: {cause}".split())[:500]
        elif trial.progress < 1:
            trial.run.log(tags={"stopped_early": True})
        trial.ended = True
        self._advance(1 - trial.progress)
        trial.run.end("FAILED" if failed else "FINISHED", trial.error)
        if self._studies:
            self._studies.tell(trial)


class _Searcher(Searcher):
    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__()
        self._dispatcher = dispatcher

    def suggest(self, trial_id: str) -> dict[str, Any]:
        return self._dispatcher.start(trial_id)

    def on_trial_complete(self, *args: Any, **kwargs: Any) -> None:
        """The callback hears of it, with the error."""

    def save_to_dir(self, *args: Any, **kwargs: Any) -> None:
        """The studies live in memory."""


class _Scheduler(FIFOScheduler):
    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._dispatcher = dispatcher

    def on_trial_result(
        self, tune_controller: Any, trial: TuneTrial, result: dict[str, Any]
    ) -> str:
        return self.CONTINUE if self._dispatcher.continues(trial.trial_id, result) else self.STOP


class _Callback(tune.Callback):
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    def on_trial_complete(self, iteration: int, trials: Any, trial: TuneTrial, **info: Any) -> None:
        self._dispatcher.end(trial, failed=False)

    def on_trial_error(self, iteration: int, trials: Any, trial: TuneTrial, **info: Any) -> None:
        self._dispatcher.end(trial, failed=True)


def run_trials(
    phase: str,
    plan: Plan,
    trials: list[Trial],
    parent: Run,
    storage: Path,
    progress: Progress,
    bases: Sequence[Base] = (),
    studies: Studies | None = None,
) -> None:
    """Fill in the trials' records. One that fails does not stop the others."""
    for name, value in _TUNE_SETTINGS.items():
        os.environ.setdefault(name, value)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # failures are reported once, by us
    resources = {"cpu": plan.spec.resources.cpus, "gpu": plan.spec.resources.gpus}
    with progress.bar(f"{len(trials)} {phase}", len(trials)) as advance:
        dispatcher = Dispatcher(plan, trials, studies, parent, advance)
        tuner = tune.Tuner(
            tune.with_resources(
                tune.with_parameters(train_defense, plan=plan, bases=bases), resources
            ),
            tune_config=tune.TuneConfig(
                search_alg=_Searcher(dispatcher),
                scheduler=_Scheduler(dispatcher),
                num_samples=len(trials),
                reuse_actors=True,
                trial_dirname_creator=lambda tuned: tuned.trial_id,
            ),
            run_config=tune.RunConfig(
                name=phase,
                storage_path=str(storage),
                verbose=0,
                callbacks=[_Callback(dispatcher)],
                checkpoint_config=tune.CheckpointConfig(num_to_keep=1),
                failure_config=tune.FailureConfig(max_failures=1),
            ),
        )
        try:
            results = tuner.fit()
        finally:
            for trial in dispatcher.started.values():
                if not trial.ended:
                    trial.run.end("KILLED")
    for result in (results[index] for index in range(len(results))):
        dispatcher.started[Path(result.path).name].checkpoint = result.checkpoint
