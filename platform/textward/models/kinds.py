"""The kinds of model that a spec or a saved config can name."""

from collections.abc import Mapping
from typing import Any

from textward.base.errors import InputError, suggest
from textward.models.conv import ConvModel
from textward.models.ensemble import Ensemble
from textward.models.scrnn import Recogniser
from textward.models.siena import Siena
from textward.models.symbolic import SymbolicModel
from textward.models.textcnn import TextCnn
from textward.models.textrnn import TextRnn
from textward.models.transformer import TransformerSettings
from textward.spec.schema import ModelSettings, validate

_SYMBOLIC: list[type[SymbolicModel]] = [ConvModel, TextCnn, TextRnn]
SYMBOLIC = {model.kind: model for model in _SYMBOLIC}
SCHEMAS: dict[str, type[ModelSettings]] = {
    **{kind: model.schema for kind, model in SYMBOLIC.items()},
    "transformer": TransformerSettings,
}
WRAPPERS: dict[str, Any] = {"ensemble": Ensemble, "siena": Siena, "scrnn": Recogniser}


def schema_named(kind: object) -> type[ModelSettings]:
    if not isinstance(kind, str) or kind not in SCHEMAS:
        raise InputError(f"Unknown model kind {kind!r}. {suggest(str(kind), SCHEMAS)}")
    return SCHEMAS[kind]


def parse_settings(keys: Mapping[str, Any], where: str) -> ModelSettings:
    return validate(schema_named(keys.get("kind", "conv")), keys, where)
