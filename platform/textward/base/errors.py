"""The errors that users see. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


class TextwardError(Exception):
    """Root of every error that textward raises on purpose."""


class InputError(TextwardError, ValueError):
    """Bad input (exit status 2). The message names the cause and the cure."""


class RunError(TextwardError):
    """The input was fine but the run failed (exit status 3)."""


class SoundnessError(RunError):
    """Two pieces of evidence contradict each other, so no figure can be trusted."""


def suggest(word: str, valid: Iterable[str]) -> str:
    """The cure for an unknown name: the nearest valid one, or else all of them."""
    names = list(valid)
    nearest = difflib.get_close_matches(word, names, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Use one of: {', '.join(names)}."
