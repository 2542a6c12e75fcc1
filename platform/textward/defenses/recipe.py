"""From a spec's entries to recipes: everything that one training run is told."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from textward.base.errors import InputError, suggest
from textward.data.vectors import BUILTIN_VECTORS
from textward.defenses.registry import defense_named
from textward.models.conv import ConvSettings
from textward.models.storage import read_settings
from textward.spec.loading import locate
from textward.spec.ranges import Range, parse_range
from textward.spec.schema import Settings, TrainingSpec, validate

_MODEL = "model."
_OWN_KEYS = ("kind", "name", "search", "model")


@dataclass(frozen=True)
class Recipe:
    kind: str
    options: Settings
    model: ConvSettings
    start: str | None  # a trained model's folder to start from
    training: TrainingSpec

    def params(self) -> dict[str, Any]:
        """Every hyperparameter, under the names that ranges have."""
        model = {_MODEL + key: value for key, value in self.model.model_dump(mode="json").items()}
        start = {_MODEL + "from": self.start} if self.start else {}
        return {**self.options.model_dump(), **self.training.model_dump(), **model, **start}

    def sections(self) -> dict[str, Any]:
        """The `model`, `training` and `defenses` of a spec that trains just this."""
        return {
            "model": {"from": self.start} if self.start else self.model.model_dump(mode="json"),
            "training": self.training.model_dump(exclude_none=True),
            "defenses": [{"kind": self.kind, **self.options.model_dump(exclude_none=True)}],
        }


@dataclass(frozen=True)
class Template:
    """A recipe with some values left to a search. Model keys are named `model.KEY`."""

    kind: str
    name: str
    values: dict[str, Any]
    ranges: dict[str, Range]
    default_search: bool
    pinned: frozenset[str]  # what the defense's own entry sets
    folder: Path

    def with_defaults(self, space: Mapping[str, Range]) -> Self:
        """Search these too, unless the defense's entry or another range settles them."""
        extra = {key: span for key, span in space.items() if key not in self.pinned}
        return replace(self, ranges=extra | self.ranges)

    def recipe(self, chosen: Mapping[str, Any]) -> Recipe:
        values = {**self.values, **chosen}
        model = {
            key.removeprefix(_MODEL): values.pop(key)
            for key in list(values)
            if key.startswith(_MODEL)
        }
        training = {key: values.pop(key) for key in TrainingSpec.model_fields if key in values}
        options = validate(defense_named(self.kind).schema, values, f"defenses.{self.name}")
        start, settings = self._model(model)
        return Recipe(
            self.kind, options, settings, start, validate(TrainingSpec, training, "training")
        )

    def _model(self, keys: dict[str, Any]) -> tuple[str | None, ConvSettings]:
        if "from" in keys:
            if len(keys) > 1:
                raise InputError("model: 'from' brings its own architecture. Drop the other keys.")
            start = locate(str(keys["from"]), self.folder)
            return start, read_settings(Path(start))
        vectors = keys.get("embedding")
        if isinstance(vectors, str) and vectors not in BUILTIN_VECTORS:
            keys["embedding"] = locate(vectors, self.folder)
        return None, validate(ConvSettings, keys, "model")

    def extremes(self) -> Iterator[Recipe]:
        """Recipes at every choice and every end of a range, so that none fails in mid-sweep."""
        for end in (0, -1):
            corner = {key: span.values[end] for key, span in self.ranges.items()}
            yield self.recipe(corner)
            for key, span in self.ranges.items():
                yield from (self.recipe(corner | {key: value}) for value in span.values)


def _check_keys(keys: Mapping[str, Any], valid: list[str], where: str) -> None:
    for key in keys:
        if key not in valid:
            raise InputError(f"Unknown key '{where}.{key}'. {suggest(str(key), valid)}")


def parse_template(
    entry: Mapping[str, Any] | str,
    model: Mapping[str, Any],
    training: Mapping[str, Any],
    folder: Path,
) -> Template:
    """A defense's entry may override keys of `training`, and of `model` under that key."""
    entry = {"kind": entry} if isinstance(entry, str) else entry
    if "kind" not in entry:
        raise InputError("An entry of 'defenses' has no 'kind'. Write one such as {kind: exact}.")
    defense, name = defense_named(entry["kind"]), str(entry.get("name", entry["kind"]))
    where, overrides = f"defenses.{name}", entry.get("model", {})
    _check_keys(training, list(TrainingSpec.model_fields), "training")
    _check_keys(
        entry, [*_OWN_KEYS, *defense.schema.model_fields, *TrainingSpec.model_fields], where
    )
    if entry.get("search", "default") != "default":
        raise InputError(
            f"{where}.search can only be 'default'. Put ranges on the keys themselves."
        )
    if not isinstance(overrides, Mapping):
        raise InputError(f"{where}.model takes keys of the model, such as {{channels: 256}}.")
    _check_keys({**model, **overrides}, [*ConvSettings.model_fields, "from"], "model")
    own = {key: value for key, value in entry.items() if key not in _OWN_KEYS}
    own |= {_MODEL + key: value for key, value in overrides.items()}
    values = {**training, **{_MODEL + key: value for key, value in model.items()}, **own}
    ranges = {key: span for key, value in values.items() if (span := parse_range(value, key))}
    fixed = {key: value for key, value in values.items() if key not in ranges}
    return Template(defense.kind, name, fixed, ranges, "search" in entry, frozenset(own), folder)
