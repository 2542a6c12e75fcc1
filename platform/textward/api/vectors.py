"""`counter_fit`."""

import os
from pathlib import Path

from textward.base.files import claim_output
from textward.base.progress import SILENT, Progress
from textward.data import counter_fitting
from textward.data.vectors import load_vectors, save_vectors
from textward.threats.tables import antonym_pairs, constraint_pairs, read_pairs


def counter_fit(
    vectors: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    synonyms: str | os.PathLike[str] | None = None,
    antonyms: str | os.PathLike[str] | None = None,
    force: bool = False,
    progress: Progress = SILENT,
) -> None:
    """Write counter-fitted vectors. The lists are table files; by default, PPDB's and WordNet's."""
    claim_output(Path(out), force)
    close = constraint_pairs("ppdb_synonyms") if synonyms is None else read_pairs(Path(synonyms))
    far = antonym_pairs() if antonyms is None else read_pairs(Path(antonyms))
    fitted = counter_fitting.counter_fit(load_vectors(str(vectors)), close, far, progress=progress)
    save_vectors(fitted, Path(out))
