"""A space in a model's own symbols, where an edit may change the length."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from textward.base.arrays import Ints, compact, offsets
from textward.models.vocabulary import Vocabulary
from textward.spec.schema import Level
from textward.threats.space import Edit
from textward.threats.threat import Threat
from textward.threats.words import is_space, is_word, token_spans


class Graph(NamedTuple):
    """Arcs, sorted by start: each consumes the symbols from a start to an end, and emits some."""

    original: Ints
    arc_starts: Ints  # for each position, and one past the last: its first arc
    ends: Ints
    emit_starts: Ints
    emitted: Ints


@dataclass(frozen=True)
class EditGraphs:
    graphs: list[Graph]  # in indices into `symbols`
    edits: list[list[Edit]]  # what each arc stands for
    symbols: Ints
    complete: list[bool]  # the texts whose whole space the graph holds


def needs_arcs(level: Level, threat: Threat) -> str | None:
    if level == "char" or (threat.level == "word" and threat.substitutes_only):
        return None
    return "the threat edits characters, which makes new words, but the model reads by word"


def _keeps_boundaries(text: str, edit: Edit) -> bool:
    """Whether the replacement is split into words as it would be alone, whatever other edits do.

    An end is safe beside white space, or where it stays a word character.
    """
    start, end, new = edit
    old = text[start:end]
    left = start == 0 or is_space(text[start - 1]) or (is_word(old[0]) and is_word(new[:1]))
    right = end == len(text) or is_space(text[end]) or (is_word(old[-1]) and is_word(new[-1:]))
    return left and right


def _arcs(
    vocabulary: Vocabulary, threat: Threat, text: str
) -> tuple[list[tuple[int, int, Edit]], bool]:
    edits = [Edit(start, end, new) for start, end, news in threat.sites(text) for new in news]
    if vocabulary.level == "char":
        return [(edit.start, edit.end, edit) for edit in edits], True
    spans = token_spans(text)
    first = {start: index for index, (start, _) in enumerate(spans)}
    past = {end: index + 1 for index, (_, end) in enumerate(spans)}
    on_tokens = (edit for edit in edits if edit.start in first and edit.end in past)
    safe = [edit for edit in on_tokens if _keeps_boundaries(text, edit)]
    return [(first[edit.start], past[edit.end], edit) for edit in safe], len(safe) == len(edits)


def edit_graphs(vocabulary: Vocabulary, threat: Threat, texts: Sequence[str]) -> EditGraphs:
    """The graphs hold whole texts: edits come before the cut, and can pull symbols across it."""
    graphs, edits, complete = [], [], []
    spelt: dict[str, list[int]] = {}
    for text in texts:
        original = vocabulary.ids(text)
        arcs, whole = _arcs(vocabulary, threat, text)
        for new in {edit.replacement for _, _, edit in arcs} - spelt.keys():
            spelt[new] = vocabulary.ids(new)
        emissions = [spelt[edit.replacement] for _, _, edit in arcs]
        starts = np.array([start for start, _, _ in arcs], np.int64)
        graphs.append(
            Graph(
                original=np.array(original, np.int64),
                arc_starts=np.searchsorted(starts, np.arange(len(original) + 2)),
                ends=np.array([end for _, end, _ in arcs], np.int64),
                emit_starts=offsets([len(emission) for emission in emissions]),
                emitted=np.fromiter(chain.from_iterable(emissions), np.int64),
            )
        )
        edits.append([edit for _, _, edit in arcs])
        complete.append(whole)
    used = [ids for graph in graphs for ids in (graph.original, graph.emitted)]
    symbols, _ = compact(np.concatenate(used))
    graphs = [
        graph._replace(
            original=np.searchsorted(symbols, graph.original),
            emitted=np.searchsorted(symbols, graph.emitted),
        )
        for graph in graphs
    ]
    return EditGraphs(graphs, edits, symbols, complete)
