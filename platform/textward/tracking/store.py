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

    return MlflowClient(uri)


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
    return source.startswith("runs:/")


def download(model_uri: str, folder: Path) -> Path:
    """Fetch `runs:/RUN_ID/PATH` into `folder`."""
    run_id, _, path = model_uri.removeprefix("runs:").strip("/").partition("/")
    with _first_contact(tracking_uri()) as client:
        from mlflow.exceptions import MlflowException

        try:
            return Path(client.download_artifacts(run_id, path or "model", str(folder)))
        except (MlflowException, OSError):
            raise InputError(
                f"There is no {model_uri} in {without_secrets(tracking_uri())}. "
                "Check the run id and MLFLOW_TRACKING_URI."
            ) from None
