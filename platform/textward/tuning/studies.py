"""One Optuna study for each defense."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import islice

import optuna
from optuna.trial import TrialState

from textward.base.noise import key_of
from textward.training.plan import Plan
from textward.tuning.trials import Trial
from textward_search_spaces.sampling import as_parameters, count_points, grid, suggest_values

_TELLING_TRIALS = 6
_RANDOM_TRIALS = 10  # at most so many must end before the search uses their results


class Studies:
    def __init__(self, plan: Plan) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._plan = plan
        self._asked: dict[str, optuna.Trial] = {}
        directions = [optuna.study.StudyDirection.MAXIMIZE] * len(plan.figures)
        self._studies = [optuna.create_study(directions=directions) for _ in plan.studies]

    def trials(self) -> list[Trial]:
        """The planned trials. Studies take turns, so each can learn before its next trial."""
        plan, trials = self._plan, []
        for number in range(plan.spec.search.trials):
            for index, study in enumerate(plan.studies):
                if number < count_points(study.template.ranges):
                    trials.append(Trial(index, f"{plan.title(study)}-{number}", plan.spec.seed))
        return trials

    def too_few_trials(self, slots: int) -> Iterator[str]:
        """Warn if most trials would start before any result is in."""
        plan, trials = self._plan, self._plan.spec.search.trials
        searched = [it for it in plan.studies if count_points(it.template.ranges) > trials]
        if searched and (at_once := slots // len(plan.studies)) > max(trials // 2, 3):
            yield (
                f"{min(at_once, trials)} of each defense's {trials} trials run at once, so the "
                f"search is nearly random. Raise search.trials to {4 * at_once} or more."
            )

    def ask(self, trial: Trial) -> None:
        """Choose the trial's values, unless it has them from an earlier attempt."""
        spec, study = self._plan.spec, self._studies[trial.study]
        ranges, number = self._plan.studies[trial.study].template.ranges, len(study.trials)
        # With a seed for each trial, a resumed search draws what an unbroken one would.
        study.sampler = optuna.samplers.TPESampler(
            seed=key_of(spec.seed, number) % 2**32,
            n_startup_trials=min(max(3, spec.search.trials // 3), _RANDOM_TRIALS),
            constant_liar=True,
        )
        if trial.values is not None:
            study.enqueue_trial(as_parameters(trial.values, ranges))
        elif count_points(ranges) <= spec.search.trials:  # a sampler would miss some points
            study.enqueue_trial(next(islice(grid(ranges), number, None)))
        self._asked[trial.key] = study.ask()
        trial.values = suggest_values(self._asked[trial.key], ranges)

    def tell(self, trial: Trial) -> None:
        """Report a trial's best validation to Optuna."""
        study, asked = self._studies[trial.study], self._asked.pop(trial.key)
        if not trial.succeeded:
            study.tell(asked, state=TrialState.FAIL)
            return
        best = trial.best  # a degraded model must not draw the search towards itself
        study.tell(asked, [best.merit(name) if best.faithful else 0 for name in self._plan.figures])

    def importance(self, index: int) -> dict[str, float]:
        """Each searched key's importance for the first objective. Empty if trials cannot tell."""
        study = self._studies[index]
        done = study.get_trials(states=[TrialState.COMPLETE])
        if len(done) < _TELLING_TRIALS or len(done[0].params) < 2:
            return {}
        if len({trial.values[0] for trial in done}) == 1:
            return {}
        # The default looks at the best tenth, which of a dozen trials is one.
        with warnings.catch_warnings(action="ignore"):  # that the evaluator is experimental
            evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.3)
            shares = optuna.importance.get_param_importances(
                study, evaluator=evaluator, target=lambda trial: -trial.values[0]
            )
        return {key: float(share) for key, share in shares.items()}

    def catch_up(self, trials: Sequence[Trial]) -> None:
        """Give Optuna the history of an earlier attempt."""
        for trial in trials:
            if trial.values is not None:
                self.ask(trial)
                if trial.ended:
                    self.tell(trial)
