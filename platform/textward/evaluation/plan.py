"""A spec, resolved and checked: whatever can be refused is refused before training starts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from textward.base.errors import InputError
from textward.base.progress import Progress
from textward.data.loading import BUILTIN_DATA
from textward.data.resources import UnavailableError
from textward.data.splits import Splits, load_splits
from textward.data.vectors import load_vectors
from textward.defenses.recipe import Recipe, Template, parse_template
from textward.defenses.registry import defense_named
from textward.evaluation.methods import METHODS, fitting_methods, has_verifier, named_methods
from textward.models.building import vectors_for
from textward.models.conv import ConvModel
from textward.models.storage import read_model
from textward.spec.loading import locate
from textward.spec.ranges import Range
from textward.spec.schema import DataSpec, Objective, Spec
from textward.threats.tables import BUILTIN_TABLES
from textward.threats.threat import Threat
from textward.verifiers.method import Setting

DefaultSpace = Callable[[str, int], Mapping[str, Range]]

_FIGURES = {"clean_accuracy": "clean", "proven_accuracy": "lower", "attacked_accuracy": "upper"}


@dataclass(frozen=True)
class Study:
    """One defense, for one model, on one data set."""

    template: Template
    architecture: str
    data: DataSpec
    splits: Splits
    dataset: str  # the name of the data, unique within the plan


@dataclass(frozen=True)
class Plan:
    spec: Spec
    threat: Threat
    studies: list[Study]
    provable: bool  # every model has a verifier
    methods: tuple[str, ...]  # what the cascade may use
    notes: list[str]

    def figure(self, objective: Objective) -> str:
        """The field of `Accuracy` that an objective stands for."""
        return _FIGURES.get(objective, "lower" if self.provable else "upper")

    def title(self, study: Study) -> str:
        """The defense's name, with the data and the model where the plan has several."""
        parts = [study.dataset] if len(self.spec.data) > 1 else []
        parts += [study.architecture] if len(self.spec.model) > 1 else []
        return "-".join([*parts, study.template.name])


def _load(data: DataSpec, folder: Path, seed: int, notes: list[str]) -> tuple[DataSpec, Splits]:
    source = data.source if data.source in BUILTIN_DATA else locate(data.source, folder)
    seed = seed if data.split_seed is None else data.split_seed
    found = data.model_copy(update={"source": source, "fallback": None, "split_seed": seed})
    try:
        return found, load_splits(found, seed)
    except UnavailableError as error:
        if data.fallback is None:
            raise
        notes.append(f"{error} Running on '{data.fallback}' instead of '{data.source}'.")
        return _load(DataSpec(source=data.fallback), folder, seed, notes)


def _distinct(names: list[str]) -> list[str]:
    return [
        f"{name}-{names[: at + 1].count(name)}" if names.count(name) > 1 else name
        for at, name in enumerate(names)
    ]


def _architecture(model: Mapping[str, Any]) -> str:
    level = model.get("level", "char")
    kind = model.get("kind", "conv")
    return "trained" if "from" in model else f"{kind}-{level if isinstance(level, str) else 'any'}"


def _stand_in(recipe: Recipe, study: Study, progress: Progress) -> ConvModel:
    """Check what the model needs, and return one that offers the same methods."""
    if recipe.start:
        model = read_model(Path(recipe.start))
        study.splits.train.label_ids(model.labels)
        return model
    if isinstance(recipe.model.embedding, str):
        load_vectors(vectors_for(recipe.model, progress))
    small = {"channels": 1, "width": 1, "hidden": (1,) * len(recipe.model.hidden)}
    return ConvModel(recipe.model.model_copy(update=small), study.splits.label_names, [], 1)


def _settings(spec: Spec, threat: Threat, study: Study, progress: Progress) -> list[Setting]:
    settings = []
    for recipe in {(it.model, it.start): it for it in study.template.extremes()}.values():
        if obstacle := defense_named(recipe.kind).obstacle(recipe.model.level, threat):
            raise InputError(
                f"The defense '{recipe.kind}' does not apply: {obstacle}. "
                "Change model.level or the threat, or use another defense ('augment' takes any)."
            )
        settings.append(Setting(_stand_in(recipe, study, progress), threat, spec.audit))
        named_methods(settings[-1], spec.audit.methods)
    return settings


def _templates(
    spec: Spec, model: Mapping[str, Any], folder: Path, space: DefaultSpace
) -> list[Template]:
    templates = [parse_template(entry, model, spec.training, folder) for entry in spec.defenses]
    names = _distinct([template.name for template in templates])
    return [
        replace(it, name=name).with_defaults(
            space(it.kind, spec.threat.delta) if it.default_search else {}
        )
        for it, name in zip(templates, names, strict=True)
    ]


def make_plan(spec: Spec, folder: Path, default_space: DefaultSpace, progress: Progress) -> Plan:
    architectures = _distinct([_architecture(model) for model in spec.model])
    templates = [
        (template, architecture)
        for model, architecture in zip(spec.model, architectures, strict=True)
        for template in _templates(spec, model, folder, default_space)
    ]
    for template, _ in templates:  # the cheap checks come before any file is read
        list(template.extremes())
    table = spec.threat.table
    if isinstance(table, str) and table not in BUILTIN_TABLES:
        located = spec.threat.model_copy(update={"table": locate(table, folder)})
        spec = spec.model_copy(update={"threat": located})
    threat = Threat(**spec.threat.model_dump())
    notes: list[str] = []
    loaded = [_load(data, folder, spec.seed, notes) for data in spec.data]
    notes += [note for _, splits in loaded for note in splits.train.warnings()]
    for note in notes:
        progress.note(note)
    datasets = zip(loaded, _distinct([splits.name for _, splits in loaded]), strict=True)
    studies = [
        Study(template, architecture, data, splits, name)
        for ((data, splits), name), (template, architecture) in product(datasets, templates)
    ]
    settings = [it for study in studies for it in _settings(spec, threat, study, progress)]
    provable = all(map(has_verifier, settings))
    # Upper figures compare only if every model meets the same attacks.
    offers = [{method.name for method in fitting_methods(setting)} for setting in settings]
    methods = tuple(name for name in METHODS if provable or all(name in it for it in offers))
    return Plan(spec, threat, studies, provable, methods, notes)
