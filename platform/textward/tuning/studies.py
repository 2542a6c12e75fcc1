"""One Optuna study for each defense."""

import optuna
from optuna.trial import TrialState

from textward.evaluation.plan import Plan, Study
from textward.tuning.trials import Trial
from textward_search_spaces.sampling import count_points, grid, suggest_values


class Studies:
    def __init__(self, plan: Plan) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._plan = plan
        self._figures = plan.figures
        self._asked: dict[Trial, optuna.Trial] = {}
        self._studies = [self._create(study) for study in plan.studies]

    def _create(self, study: Study) -> optuna.Study:
        trials = self._plan.spec.search.trials
        sampler = optuna.samplers.TPESampler(
            seed=self._plan.spec.seed, n_startup_trials=max(3, trials // 3), constant_liar=True
        )
        search = optuna.create_study(directions=["maximize"] * len(self._figures), sampler=sampler)
        if (
            count_points(study.template.ranges) <= trials
        ):  # a sampler would repeat some and miss others
            for point in grid(study.template.ranges):
                search.enqueue_trial(point)
        return search

    def trials(self) -> list[Trial]:
        """The studies take turns, so that each has results to learn from before its next trial."""
        plan, trials = self._plan, []
        for number in range(plan.spec.search.trials):
            for index, study in enumerate(plan.studies):
                if number < count_points(study.template.ranges):
                    trials.append(Trial(index, f"{plan.title(study)}-{number}", plan.spec.seed))
        return trials

    def ask(self, trial: Trial) -> None:
        self._asked[trial] = self._studies[trial.study].ask()
        ranges = self._plan.studies[trial.study].template.ranges
        trial.values = suggest_values(self._asked[trial], ranges)

    def tell(self, trial: Trial) -> None:
        """Optuna learns from a trial's best validation, not its last."""
        study, asked = self._studies[trial.study], self._asked.pop(trial)
        if not trial.succeeded:
            study.tell(asked, state=TrialState.FAIL)
            return
        best = trial.best  # a constant or degraded model must not draw the search towards itself
        study.tell(
            asked,
            [0 if best.constant or not best.faithful else best.figure(f) for f in self._figures],
        )
