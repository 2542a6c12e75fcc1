"""Where tracking goes: $MLFLOW_TRACKING_URI, else SQLite under $TEXTWARD_HOME."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from textward.base.environment import home_folder
from textward.base.errors import InputError

if TYPE_CHECKING:
    from mlflow import MlflowClient

_SQLITE = "sqlite:///"
# Marks an experiment as one of training runs, which the UI otherwise takes for a GenAI one.
_TRAINING_VIEW = {"mlflow.experimentKind": "custom_model_development"}


def tracking_uri() -> str:
    """A SQLite path is made absolute, so that trials in other folders reach the same store."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}{home_folder() / 'mlflow.db'}"
    file = sqlite_file(uri)
    return f"{_SQLITE}{file}" if file else uri


def sqlite_file(uri: str) -> Path | None:
    return Path(uri.removeprefix(_SQLITE)).absolute() if uri.startswith(_SQLITE) else None


def without_secrets(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)


@lru_cache
def client_for(uri: str) -> "MlflowClient":
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # the default waits for minutes
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    from mlflow import MlflowClient  # takes seconds, which --no-track should not pay

    return MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri)


@contextmanager
def _first_contact(uri: str) -> Iterator["MlflowClient"]:
    try:
        if file := sqlite_file(uri):
            file.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{file}.lock"):  # two processes that create the schema at once crash
                yield client_for(uri)
        else:
            yield client_for(uri)
    except InputError:
        raise
    except Exception as error:  # each backend raises its own kinds
        cause = " ".join(str(error).split())[:200]
        message = f"The tracking store {uri} failed: {cause}"
        raise InputError(
            f"{without_secrets(message)} Check MLFLOW_TRACKING_URI, or pass --no-track."
        ) from None


def open_experiment(uri: str, name: str) -> str:
    with _first_contact(uri) as client:
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            # MLflow would put artifacts under the working directory, away from their database.
            file = sqlite_file(uri)
            artifacts = (file.parent / "artifacts").as_uri() if file else None
            return client.create_experiment(name, artifacts, _TRAINING_VIEW)
        if experiment.lifecycle_stage == "deleted":
            raise InputError(f"The experiment '{name}' is deleted in MLflow. Restore it or rename.")
        return str(experiment.experiment_id)


def is_model_uri(source: str) -> bool:
    return source.startswith(("runs:/", "models:/"))


def _registered(client: "MlflowClient", model_uri: str) -> str:
    """Where the files of `models:/NAME@ALIAS` or `models:/NAME/VERSION` are."""
    named = model_uri.removeprefix("models:/")
    if "@" in named:
        name, _, alias = named.rpartition("@")
        version = str(client.get_model_version_by_alias(name, alias).version)
    else:
        name, _, version = named.rpartition("/")
    return str(client.get_model_version_download_uri(name, version))


def download(model_uri: str, folder: Path) -> Path:
    """Fetch the model that a `runs:/` or `models:/` URI names into `folder`."""
    uri = tracking_uri()
    with _first_contact(uri) as client:
        from mlflow.artifacts import download_artifacts
        from mlflow.exceptions import MlflowException

        try:
            source = (
                _registered(client, model_uri) if model_uri.startswith("models:") else model_uri
            )
            if not source.startswith("runs:"):
                return Path(download_artifacts(source, dst_path=str(folder), tracking_uri=uri))
            run_id, _, path = source.removeprefix("runs:").strip("/").partition("/")
            return Path(client.download_artifacts(run_id, path or "model", str(folder)))
        except (MlflowException, OSError):
            raise InputError(
                f"There is no {model_uri} in {without_secrets(uri)}. "
                "Check the run id, or the name and alias, and MLFLOW_TRACKING_URI."
            ) from None
