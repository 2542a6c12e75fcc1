"""The function `textward.patch`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from textward.api.training import TrainResult, train
from textward.base.progress import SILENT, Progress
from textward.models.devices import machine_resources
from textward.spec.schema import Reading


def patch(
    model: str | os.PathLike[str],
    data: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str],
    *,
    label_map: Mapping[str, str] | None = None,
    trust_remote_code: bool = False,
    seed: int = 0,
    track: bool = True,
    force: bool = False,
    progress: Progress = SILENT,
    **settings: Any,
) -> TrainResult:
    """Put SIENA on a trained model, and write `out/model/`.

    `data` is DATA, or a spec's `data` section. `settings` are those of a `siena` entry, such as
    `tau_train`, `heads` or `steps`, and the options of `load_data`. Nothing is attacked here:
    audit the result, or sweep to choose τ against a threat.
    """
    given = {key: value for key, value in settings.items() if value is not None}
    reading = {key: given.pop(key) for key in Reading.model_fields if key in given}
    source = dict(data) if isinstance(data, Mapping) else {"source": os.fspath(data)}
    spec = {
        "name": "patches",
        "data": {"label_map": dict(label_map or {})} | source | reading,
        "model": {"from": os.fspath(model), "trust_remote_code": trust_remote_code},
        "threat": {"table": "keyboard_one", "delta": 0},
        "defenses": [{"kind": "siena", **given}],
        "search": {"objective": "clean_accuracy", "max_queries": 0},
        "seed": seed,
        "resources": machine_resources(),
    }
    return train(spec, Path(out), track=track, force=force, progress=progress)
