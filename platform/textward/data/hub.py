"""`hf:owner/name`, or `hf:owner/name:configuration`, through the datasets library."""

from pathlib import Path
from urllib.error import HTTPError

from textward.base.errors import InputError
from textward.data.sheet import Row, Sheet
from textward.data.sources import DownloadError, is_offline, load_from_hub, probe_hub

PREFIX = "hf:"


def _check_reachable(repository: str) -> None:
    """Offline, the library has its cache. A refusal may only mean that a token is needed."""
    try:
        if not is_offline() and not Path(repository).is_dir():
            probe_hub(repository)
    except DownloadError as error:
        if not isinstance(error.__cause__, HTTPError):
            raise


class HubData:
    def __init__(self, source: str) -> None:
        repository, _, configuration = source.removeprefix(PREFIX).partition(":")
        try:
            _check_reachable(repository)
            self._splits = load_from_hub(repository, name=configuration or None)
        except DownloadError as error:
            raise InputError(
                f"Cannot get {source}: {error}. Check the name, or set HF_HUB_OFFLINE=1 to use "
                "a cached copy."
            ) from None
        self.splits = list(map(str, self._splits))

    def sheet(self, split: str) -> Sheet:
        data = self._splits[split]
        names = {key: it.names for key, it in data.features.items() if hasattr(it, "names")}
        rows = zip(*data.to_dict().values(), strict=True)
        return Sheet(
            [Row(at, list(row)) for at, row in enumerate(rows, 1)], data.column_names, names
        )
