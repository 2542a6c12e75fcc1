"""How long work reports on itself. The library is silent; the command line draws bars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], None]


class Progress:
    """Ignores everything. Subclasses show it."""

    @contextmanager
    def bar(self, description: str, total: float) -> Iterator[Advance]:
        yield lambda amount: None

    def note(self, message: str) -> None:
        """Tell the user something that is no error."""


SILENT = Progress()
