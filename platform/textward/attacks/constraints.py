"""Constraints that keep a black-box attack's meaning: synonyms, and sentence similarity."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from textward.attacks.driver import Attack
from textward.attacks.english import load_word_lists
from textward.attacks.search import Query, Request, Target
from textward.base.arrays import Floats, split_by
from textward.base.errors import InputError
from textward.base.files import content_hash, fingerprint, stamp
from textward.data.vectors import load_vectors, vectors_path
from textward.models.pretrained import model_folder, require_safetensors, transformers_library
from textward.models.transformer.model import whole_characters
from textward.spec.schema import AuditSpec
from textward.threats.rules import take_case
from textward.threats.space import Edit
from textward.threats.tables import load_table

_NEIGHBOURS, _LEAST_COSINE = 50, 0.5
_REMEMBERED = 200_000  # sentences; about 300 MB with the default encoder

Span = tuple[int, int]


class _Synonyms(NamedTuple):
    find: Callable[[str], Sequence[str]]
    checksum: str


@lru_cache(maxsize=2)
def _from_table(table: str, file_stamp: object) -> _Synonyms:
    entries = load_table(table)[1]
    return _Synonyms(lambda word: entries.get(word, ()), fingerprint(entries))


@lru_cache(maxsize=2)
def _from_vectors(path: Path, file_stamp: object) -> _Synonyms:
    loaded = load_vectors(str(path))
    words = list(loaded.rows)
    directions = loaded.values / np.maximum(np.linalg.norm(loaded.values, axis=1)[:, None], 1e-12)

    @lru_cache(maxsize=1 << 16)
    def nearest(word: str) -> Sequence[str]:
        if word not in loaded.rows:
            return ()
        cosines = directions @ directions[loaded.rows[word]]
        close = np.flatnonzero(cosines >= _LEAST_COSINE)
        ranked = (words[at] for at in close[np.argsort(-cosines[close], kind="stable")])
        return [other for other in ranked if other != word][:_NEIGHBOURS]

    return _Synonyms(nearest, fingerprint(words, loaded.values.tobytes()))


def _synonyms(limits: AuditSpec) -> _Synonyms:
    if limits.synonym_vectors is not None:
        path = vectors_path(limits.synonym_vectors)
        return _from_vectors(path, stamp(path))
    path = Path(limits.synonyms).expanduser()
    return _from_table(limits.synonyms, path.is_file() and stamp(path))


class _Encoder:
    def __init__(self, source: str, folder: Path, file_stamp: object) -> None:
        require_safetensors(folder, source)
        self.checksum = content_hash(folder)
        transformers_library()
        from sentence_transformers import SentenceTransformer

        try:
            self._model = SentenceTransformer(str(folder), device="cpu", local_files_only=True)
        except Exception as error:  # the library has no common root for its errors
            cause = " ".join(str(error).split())[:200]
            raise InputError(f"The encoder {source} did not load ({cause}). Check it.") from None
        self._known: dict[str, Floats] = {}

    def directions(self, texts: Sequence[str], device: str) -> Floats:
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            vectors = self._model.encode(
                list(map(whole_characters, new)),
                batch_size=16 if device == "cpu" else 256,
                show_progress_bar=False,
                normalize_embeddings=True,
                device=device,
            )
            self._known |= zip(new, np.asarray(vectors), strict=True)
        return np.stack([self._known[text] for text in texts])


_load_encoder = lru_cache(maxsize=1)(_Encoder)


def _encoder(limits: AuditSpec) -> _Encoder:
    folder = model_folder(limits.encoder)
    return _load_encoder(limits.encoder, folder, stamp(folder))


@dataclass(frozen=True)
class Similarity(Request):
    """Asks for the cosine between each pair of texts."""

    encoder: _Encoder
    pairs: Sequence[tuple[str, str]]

    @classmethod
    def serve(cls, asked: Sequence[tuple[Target, "Similarity"]]) -> list[Floats]:
        target, first = asked[0]
        texts = [text for _, request in asked for pair in request.pairs for text in pair]
        vectors = first.encoder.directions(texts, str(getattr(target.model, "device", "cpu")))
        # The last digits vary with the batch, and must not decide a choice.
        cosines = (vectors[::2] * vectors[1::2]).sum(1, dtype=np.float64).round(4)
        return split_by(cosines, [len(it.pairs) for _, it in asked])


class ConstrainedAttack(Attack):
    """A black-box attack that brings its own candidates, within constraints on meaning."""

    brings_candidates = True

    @classmethod
    def require(cls, limits: AuditSpec) -> None:
        cls.resources(limits)
        load_word_lists()

    @classmethod
    def resources(cls, limits: AuditSpec) -> object:
        return [_synonyms(limits).checksum, _encoder(limits).checksum]

    @cached_property
    def _loaded(self) -> tuple[_Synonyms, _Encoder]:
        return _synonyms(self.context.limits), _encoder(self.context.limits)

    def synonyms(self, word: str) -> list[str]:
        """A word's synonyms, the nearest first, in the word's own case."""
        find = self._loaded[0].find
        return [take_case(other, word) for other in find(word) or find(word.lower())]

    def similarity(self, pairs: Iterable[tuple[str, str]]) -> Similarity:
        return Similarity(self._loaded[1], list(pairs))

    def by_importance(
        self, target: Target, spans: Sequence[Span]
    ) -> Generator[Request, Any, list[Span]]:
        """Sort words by how much deleting each one lowers the true class and raises a rival.

        Half the budget is kept for the edits; words left without a score come last.
        """
        probed = spans[: target.left // 2]
        if not probed:
            return list(spans)
        answer = yield Query([(Edit(*span, ""),) for span in probed])
        before, after = (_probabilities(it.logits) for it in (target.original, answer))
        label, winners = target.case.label, after.argmax(1)
        rise = after[np.arange(len(after)), winners] - before[0, winners]
        importance = before[0, label] - after[:, label] + np.where(winners == label, 0, rise)
        # Probabilities saturate, and the odds then break the tie.
        order = np.lexsort((answer.odds, -importance))
        return [probed[at] for at in order] + list(spans[len(probed) :])


def _probabilities(logits: Floats) -> Floats:
    shares = np.exp(logits - logits.max(1, keepdims=True))
    probabilities: Floats = shares / shares.sum(1, keepdims=True)
    return probabilities
