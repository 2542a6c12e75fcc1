"""The hash that ties a sweep's journal to its work."""

from collections.abc import Iterator
from typing import Any

from textward.base.files import content_hash, fingerprint
from textward.data.vectors import vectors_path
from textward.methods.registry import resource_hashes
from textward.models.pretrained import model_folder
from textward.models.symbolic.base import SymbolicSettings
from textward.models.transformer.model import TransformerSettings
from textward.spec.schema import Spec
from textward.training.plan import PUBLISHED_ATTACKS, Plan

# Keys that format 1 of the journal did not know, and so did not hash.
_LATER_KEYS: Any = {"data": {"__all__": {"skip_labels"}}}


def first_format_subject(spec: Spec, plan: Plan) -> str:
    """The spec as it was written, and the data, table and trained models that it names."""
    parts = [
        part
        for it in plan.studies
        for part in (it.splits.train, it.splits.validation, it.splits.test)
    ]
    starts = [model.fingerprint() for model in plan.starts.values()]
    data = [it.fingerprint() for it in {id(part): part for part in parts}.values()]
    written = spec.model_dump(mode="json", exclude=_LATER_KEYS)
    return fingerprint(written, data, plan.threat.fingerprint(), starts)


def _other_inputs(plan: Plan) -> Iterator[object]:
    for model in plan.architectures:
        if isinstance(model, SymbolicSettings) and isinstance(model.embedding, str):
            yield content_hash(vectors_path(model.embedding))
        if isinstance(model, TransformerSettings):
            yield content_hash(model_folder(model.pretrained, model.trust_remote_code))
    yield [model.configuration() for model in plan.starts.values()]
    limits = plan.spec.audit
    if limits.surrogate:
        yield content_hash(model_folder(limits.surrogate))
    published = PUBLISHED_ATTACKS if "published" in plan.figures else ()
    yield resource_hashes([*limits.methods, *published], limits)


def sweep_subject(spec: Spec, plan: Plan) -> str:
    """Everything that decides a sweep's trials and its audits."""
    return fingerprint(
        spec.model_dump(mode="json"), first_format_subject(spec, plan), *_other_inputs(plan)
    )
