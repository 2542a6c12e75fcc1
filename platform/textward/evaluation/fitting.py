"""Training one model, with validation along the way, and keeping its best checkpoint."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file, save_file
from threadpoolctl import threadpool_limits

from textward.base.files import read_versioned, write_json
from textward.base.progress import Advance
from textward.defenses.recipe import Recipe
from textward.defenses.registry import defense_named
from textward.defenses.trainer import Trainer
from textward.evaluation.audit import run_audit
from textward.evaluation.plan import Plan, Study
from textward.evaluation.results import Accuracy
from textward.models.building import build_model
from textward.models.conv import ConvModel
from textward.models.storage import read_model
from textward.verifiers.method import Setting

FORMAT = 1


@dataclass(frozen=True)
class Score:
    """The model on the validation split at one step, always at the threat's own δ."""

    step: int
    accuracy: Accuracy
    constant: bool

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> Self:
        return cls(stored["step"], Accuracy(**stored["accuracy"]), stored["constant"])

    def rank(self, figure: str) -> tuple[bool, float, float]:
        """Larger is better. A constant model ranks below any other, however robust it is."""
        return not self.constant, getattr(self.accuracy, figure), self.accuracy.clean


@dataclass(frozen=True)
class Round:
    score: Score
    curves: dict[str, float]
    improved: bool


@contextmanager
def _threads(count: int) -> Iterator[None]:
    """Rounding depends on the number of threads, so a spec fixes it wherever it runs."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)


class Fit:
    def __init__(self, plan: Plan, study: Study, recipe: Recipe, seed: int) -> None:
        self.plan, self.study, self.recipe, self.seed = plan, study, recipe, seed
        train, training = study.splits.train, recipe.training
        if recipe.start:
            self.model = read_model(Path(recipe.start))
        else:
            self.model = build_model(
                recipe.model, train.label_names, train.texts, plan.threat, seed
            )
        defense = defense_named(recipe.kind)(recipe.options, self.model, plan.threat)
        labels = train.label_ids(self.model.labels)
        self.trainer = Trainer(defense, train.texts, labels, training, seed)
        self.last_step = min(training.stop_after or training.steps, training.steps)
        self.best: Score | None = None  # None until the ramp is over
        self._best_weights: dict[str, torch.Tensor] = {}

    def _validate(self) -> Score:
        plan = self.plan
        data = self.study.splits.validation.sample(self.recipe.training.validation_limit, 0)
        cascade = Setting(
            self.model, plan.threat, plan.spec.audit.model_copy(update={"methods": []})
        )
        result = run_audit(cascade, data, among=plan.methods)
        return Score(self.trainer.step, result.accuracy, result.constant)

    def _improves(self, score: Score) -> bool:
        if self.trainer.done < self.trainer.defense.ramp_end() and score.step < self.last_step:
            return False
        keep = self.recipe.training.keep
        if self.best is None or keep == "last":
            return True
        figure = self.plan.figure(
            self.plan.spec.search.objective[0] if keep == "objective" else keep
        )
        return score.rank(figure) >= self.best.rank(figure)

    def rounds(self, advance: Advance = lambda amount: None) -> Iterator[Round]:
        """Train up to each validation in turn."""
        trainer, training = self.trainer, self.recipe.training
        for number in range(1, training.evaluations + 1):
            goal = min(number * training.steps // training.evaluations, self.last_step)
            if goal <= trainer.step:
                continue
            steps, loss = goal - trainer.step, 0.0
            with _threads(self.plan.spec.resources.cpus):
                for _ in range(steps):
                    loss += trainer.take_step() / steps
                    advance(1)
                score = self._validate()
            if improved := self._improves(score):
                self.best, self._best_weights = score, trainer.snapshot()
            curves = {"loss": loss, "learning_rate": trainer.learning_rate}
            yield Round(score, curves | trainer.defense.curves(trainer.done), improved)

    def finish(self) -> tuple[ConvModel, Score]:
        """The model at its best validation."""
        assert self.best is not None, "the last round always counts"
        self.trainer.load_snapshot(self._best_weights)
        return self.model.eval(), self.best

    def spec(self) -> dict[str, Any]:
        """A spec with which `textward train` arrives at the best model so far."""
        spec = self.plan.spec.model_dump(exclude_none=True, exclude={"seeds"})
        spec |= self.recipe.sections()
        spec |= {"data": self.study.data.model_dump(exclude_none=True), "seed": self.seed}
        if self.trainer.step < self.recipe.training.steps:  # stopped early, or not yet finished
            spec["training"]["stop_after"] = self.trainer.step
        return spec

    def save(self, folder: Path) -> None:
        best = {f"best/{name}": tensor for name, tensor in self._best_weights.items()}
        save_file(self.trainer.state() | best, folder / "state.safetensors")
        score = self.best and asdict(self.best)
        write_json(
            folder / "fit.json", {"format": FORMAT, "step": self.trainer.step, "best": score}
        )

    def restore(self, folder: Path) -> None:
        stored = read_versioned(folder / "fit.json", FORMAT)
        state = load_file(folder / "state.safetensors")
        self.trainer.restore(state, stored["step"])
        if stored["best"]:
            self.best = Score.parse(stored["best"])
            self._best_weights = {n: state[f"best/{n}"].clone() for n in self.trainer.parameters}
