"""From a MODEL, as commands take it, to a model that is ready."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from textward.base.environment import home_folder
from textward.base.files import fingerprint, staged
from textward.models.base import Classifier
from textward.models.devices import best_device
from textward.models.network import Network
from textward.models.storage import read_model
from textward.spec.schema import Positive, Seed, Settings, validate
from textward.tracking.store import download, is_model_uri


class _Noise(Settings):
    seed: Seed | None
    tau_test: Positive | None


def load_model(
    source: str | os.PathLike[str],
    *,
    seed: int | None = None,
    tau_test: float | None = None,
    trust_remote_code: bool = False,
) -> Network:
    """Load a folder, a name on the Hugging Face hub, or an MLflow `runs:/` or `models:/` URI.

    A model that SIENA patched is random. `seed` makes it repeat, and `tau_test` replaces its τ.
    """
    validate(_Noise, {"seed": seed, "tau_test": tau_test})
    name = os.fspath(source)
    with tempfile.TemporaryDirectory() as scratch:
        folder = download(name, Path(scratch)) if is_model_uri(name) else name
        model = read_model(folder, trust_remote_code)
    model.set_noise(seed, tau_test)
    return model


def title_of(model: object) -> str:
    """What reports and runs call a MODEL, a loaded model or a function."""
    if isinstance(model, Classifier):
        return model.kind
    if not isinstance(model, str | os.PathLike):
        return str(getattr(model, "__name__", "function"))
    if is_model_uri(os.fspath(model)):
        return str(model)
    path = Path(model).absolute()
    return path.parent.name if path.name == "model" else path.name


def on_best_device(model: Network) -> Network:
    """Move a costly model to the GPU, if there is one."""
    if model.costly:
        model.place(best_device())
    return model


def keep_locally(values: Any) -> Any:
    """The same values, with each model URI replaced by a folder that trials and specs can name."""
    if isinstance(values, Mapping):
        return {key: keep_locally(value) for key, value in values.items()}
    if isinstance(values, list):
        return list(map(keep_locally, values))
    if not (isinstance(values, str) and is_model_uri(values)):
        return values
    (home_folder() / "models").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home_folder() / "models") as scratch:
        fetched = download(values, Path(scratch))
        files = sorted(path for path in fetched.rglob("*") if path.is_file())
        folder = home_folder() / "models" / fingerprint(*(path.read_bytes() for path in files))
        with staged(folder) as draft:
            fetched.rename(draft)
    return str(folder)
