"""Events: writes to MLflow as JSON values, which can be sent now or later."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from textward.tracking.store import LINKS, client_for

Event = dict[str, Any]  # "run", and what to do with it


def is_outage(error: Exception) -> bool:
    """Whether an error means that the store is down, so that sending again may help."""
    from mlflow.exceptions import MlflowException

    if not isinstance(error, MlflowException):  # each backend has its own kinds for an outage
        return not isinstance(error, ValueError | TypeError | LookupError | AttributeError)
    return error.get_http_status_code() >= 429 or "OperationalError" in str(error)


def _send_inputs(uri: str, run: str, inputs: list[dict[str, str]]) -> None:
    from mlflow.entities import Dataset, DatasetInput, InputTag
    from mlflow.exceptions import MlflowException

    datasets = [
        DatasetInput(
            Dataset(it["name"], it["digest"], "code", '{"tags": {}}', profile=it["profile"]),
            [InputTag("mlflow.data.context", it["context"])],
        )
        for it in inputs
    ]
    try:
        client_for(uri).log_inputs(run, datasets)
    except MlflowException:  # of two runs that bring a new data set at once, one is refused
        client_for(uri).log_inputs(run, datasets)


def send(
    uri: str, event: Event, paths: Sequence[Path], real_id: Callable[[str], str]
) -> str | None:
    """Send one event. Returns the run's id if the event creates a run."""
    client, run, when = client_for(uri), real_id(event["run"]), event["time"]
    from mlflow.entities import Metric, Param, RunTag

    tags = {key: real_id(it) if key in LINKS else it for key, it in event.get("tags", {}).items()}
    if "experiment" in event:
        return str(client.create_run(event["experiment"], when, tags, event["name"]).info.run_id)
    metrics = [Metric(name, value, when, step) for name, value, step in event.get("points", ())]
    params = [Param(*pair) for pair in event.get("params", {}).items()]
    if metrics or params or tags:
        client.log_batch(run, metrics, params, [RunTag(*pair) for pair in tags.items()])
    if inputs := event.get("inputs"):
        _send_inputs(uri, run, inputs)
    folder = event.get("folder")
    for path in paths:
        if path.is_dir():
            client.log_artifacts(run, str(path), f"{folder}/{path.name}" if folder else path.name)
        else:
            client.log_artifact(run, str(path), folder)
    if event.get("status") in ("RUNNING", "SCHEDULED"):
        client.update_run(run, event["status"])
    elif "status" in event:
        client.set_terminated(run, event["status"], when)
    return None
