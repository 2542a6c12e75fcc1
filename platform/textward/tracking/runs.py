"""An MLflow run that any process can write to."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from textward.base.version import __version__
from textward.tracking.store import client_for, open_experiment, tracking_uri, without_secrets

FORMAT = 1  # of the names of tags, metrics and artifacts

Point = tuple[str, float, int]  # metric, value, step


@dataclass(frozen=True)
class Run:
    """With no `id`, tracking is off and every call does nothing."""

    uri: str = ""
    experiment: str = ""
    id: str | None = None

    def start(self, name: str, tags: Mapping[str, object], child: bool = True) -> "Run":
        """A new run in the same experiment: a child of this one, or only linked to it."""
        if not self.uri:
            return self
        link = {"mlflow.parentRunId" if child else "textward.sweep": self.id} if self.id else {}
        every = {**tags, **link, "textward.format": FORMAT, "textward.version": __version__}
        texts = {key: str(value) for key, value in every.items()}
        run = client_for(self.uri).create_run(self.experiment, tags=texts, run_name=name[:250])
        return Run(self.uri, self.experiment, run.info.run_id)

    def log(
        self,
        points: Iterable[Point] = (),
        params: Mapping[str, object] | None = None,
        tags: Mapping[str, object] | None = None,
    ) -> None:
        if self.id is None:
            return
        client, now = client_for(self.uri), int(time.time() * 1000)
        from mlflow.entities import Metric, Param, RunTag

        client.log_batch(
            self.id,
            [Metric(name, float(value), now, step) for name, value, step in points],
            [Param(key, str(value)) for key, value in (params or {}).items()],
            [RunTag(key, str(value)) for key, value in (tags or {}).items()],
        )

    def log_files(self, paths: Iterable[Path], folder: str | None = None) -> None:
        if self.id is not None:
            for path in paths:
                if path.is_dir():
                    inner = f"{folder}/{path.name}" if folder else path.name
                    client_for(self.uri).log_artifacts(self.id, str(path), inner)
                else:
                    client_for(self.uri).log_artifact(self.id, str(path), folder)

    def end(self, status: str = "FINISHED", error: str | None = None) -> None:
        if self.id is not None:
            if error:
                self.log(tags={"error": without_secrets(error)[:5000]})
            client_for(self.uri).set_terminated(self.id, status)


@contextmanager
def ending(run: Run) -> Iterator[Run]:
    """End the run as the block ends."""
    try:
        yield run
    except BaseException as error:
        run.end("FAILED" if isinstance(error, Exception) else "KILLED", str(error))
        raise
    run.end()


def open_run(
    experiment: str, name: str, tags: Mapping[str, object], track: bool
) -> AbstractContextManager[Run]:
    uri = tracking_uri()
    return ending(Run(uri, open_experiment(uri, experiment)).start(name, tags) if track else Run())
