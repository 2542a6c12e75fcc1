"""From ranges to Optuna's suggestions."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

from textward.spec.ranges import Range

if TYPE_CHECKING:
    from optuna import Trial


def _points(span: Range) -> Sequence[Any] | None:
    """What Optuna can draw, or None for a continuum. Choices are JSON: Optuna's cannot be lists."""
    if span.kind == "choice":
        return list(dict.fromkeys(map(json.dumps, span.values)))
    return range(span.values[0], span.values[1] + 1) if span.kind == "int" else None


def count_points(ranges: Mapping[str, Range]) -> float:
    return math.prod(len(points) if (points := _points(it)) else math.inf for it in ranges.values())


def grid(ranges: Mapping[str, Range]) -> Iterator[dict[str, Any]]:
    """Every point of a finite space, as Optuna's parameters."""
    for point in product(*(_points(span) or () for span in ranges.values())):
        yield dict(zip(ranges, point, strict=True))


def as_parameters(values: Mapping[str, Any], ranges: Mapping[str, Range]) -> dict[str, Any]:
    """The reverse of `suggest_values`."""
    return {k: json.dumps(it) if ranges[k].kind == "choice" else it for k, it in values.items()}


def _suggest(trial: "Trial", name: str, span: Range) -> Any:
    if span.kind == "choice":
        return json.loads(str(trial.suggest_categorical(name, _points(span) or ())))
    low, high = span.values
    if span.kind == "int":
        return trial.suggest_int(name, low, high)
    return trial.suggest_float(name, low, high, log=span.kind == "loguniform")


def suggest_values(trial: "Trial", ranges: Mapping[str, Range]) -> dict[str, Any]:
    return {name: _suggest(trial, name, span) for name, span in ranges.items()}
