"""Trials' checkpoints. An actor beside the driver stores them, so no shared disk is needed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import ray
from pyarrow import fs
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
from safetensors import SafetensorError
from safetensors.numpy import load, save

from textward.base.errors import InputError
from textward.base.files import Files, fingerprint
from textward.cluster.outcomes import fetch
from textward.tracking.events import Event
from textward.tracking.outbox import Outbox
from textward.tracking.store import without_secrets

_CHECKSUM = "checksum"


def _checksum(files: Files) -> bytes:
    return fingerprint(*(part for file in sorted(files.items()) for part in file)).encode()


class CheckpointStore:
    """Checkpoints in a folder or under an s3:// prefix. Each is one file, written atomically."""

    def __init__(self, location: str) -> None:
        try:
            self._system, self._root = fs.FileSystem.from_uri(location)
            self._system.create_dir(self._root)
        except (OSError, ValueError) as error:
            cause = without_secrets(f"{location}: {' '.join(str(error).split())[:200]}")
            raise InputError(
                f"Cannot keep checkpoints in {cause}. Check TEXTWARD_STORAGE."
            ) from None

    def put(self, name: str, files: Files) -> None:
        path = f"{self._root}/{name}"
        draft = (
            f"{path}.draft" if self._system.type_name == "local" else path
        )  # an upload is atomic
        with self._system.open_output_stream(draft, compression=None) as file:
            whole = files | {_CHECKSUM: _checksum(files)}
            file.write(save({key: np.frombuffer(raw, np.uint8) for key, raw in whole.items()}))
        if draft != path:
            self._system.move(draft, path)

    def get(self, name: str, required: bool = False) -> Files:
        path = f"{self._root}/{name}"
        try:
            with self._system.open_input_stream(path, compression=None) as file:
                files = {key: values.tobytes() for key, values in load(file.read()).items()}
            stored = files.pop(_CHECKSUM, None)  # release 0.1 wrote none
            if stored is None or stored == _checksum(files):
                return files
        except FileNotFoundError:
            if not required:
                return {}
        except (SafetensorError, KeyError):
            pass
        raise InputError(f"The checkpoint {path} is damaged or missing. Start over with --force.")

    def clear(self) -> None:
        with suppress(FileNotFoundError):
            self._system.delete_dir(self._root)


class _StoreActor:
    def __init__(self, location: str, outbox: Outbox) -> None:
        self._store, self._outbox = CheckpointStore(location), outbox

    def put(self, name: str, files: Files) -> None:
        self._store.put(name, files)

    def get(self, name: str, required: bool) -> Files:
        return self._store.get(name, required)

    def keep(self, event: Event, files: Files) -> None:
        self._outbox.keep(event, files)


class Checkpoints:
    """A trial's handle on the checkpoint actor, which also queues its unsent MLflow events."""

    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def put(self, name: str, files: Files) -> None:
        fetch(self._actor.put.remote(name, files))

    def get(self, name: str, required: bool = False) -> Files:
        return dict(fetch(self._actor.get.remote(name, required)))

    def keep(self, event: Event, files: Files) -> None:
        fetch(self._actor.keep.remote(event, files))


@contextmanager
def open_checkpoints(location: str | Path, outbox: Outbox) -> Iterator[Checkpoints]:
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    options = {
        "num_cpus": 0,
        "scheduling_strategy": here,
        "max_restarts": -1,
        "max_task_retries": 3,
    }
    actor: Any = ray.remote(_StoreActor).options(**options).remote(str(location), outbox)
    try:
        yield Checkpoints(actor)
    finally:
        ray.kill(actor)
