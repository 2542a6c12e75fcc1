"""Reading a Hugging Face classifier, to audit it or to fine-tune it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from textward.base.errors import InputError
from textward.data.dataset import matching_label
from textward.models.pretrained import model_folder, require_safetensors, transformers_library
from textward.models.transformer import Transformer, TransformerSettings


def _check_code(folder: Path, settings: TransformerSettings) -> None:
    """Without this, the library could quietly use its own architecture of the same name."""
    files = (folder / name for name in ("config.json", "tokenizer_config.json"))
    if not settings.trust_remote_code and any(
        "auto_map" in json.loads(file.read_bytes()) for file in files if file.is_file()
    ):
        raise InputError(
            f"{settings.pretrained} brings code of its own. If you have read and trust it, pass "
            "--trust-remote-code (in a spec: trust_remote_code: true)."
        )


def _name_labels(config: Any, labels: Sequence[str]) -> None:
    """A head that knows the data's labels keeps its names and their order."""
    known = list(map(str, config.id2label.values()))
    if len(known) != len(labels) or any(matching_label(it, known) is None for it in labels):
        config.id2label = dict(enumerate(labels))
        config.label2id = {label: at for at, label in enumerate(labels)}
    config.problem_type = None


def _check_classifier(source: str, config: Any, missing: Sequence[str]) -> None:
    if missing:
        raise InputError(
            f"{source} is no trained classifier: it lacks {min(missing)}. Fine-tune it first, "
            f"with model: {{kind: transformer, from: {source}}} in a spec."
        )
    if config.num_labels < 2 or config.problem_type not in (None, "single_label_classification"):
        raise InputError(
            f"{source} gives a number or several labels for a text. "
            "Name a classifier that picks one of two or more classes."
        )


def read_transformer(
    settings: TransformerSettings, folder: Path | None = None, labels: Sequence[str] = ()
) -> Transformer:
    """With `labels` it is read for fine-tuning, and gets a new head unless its own fits them."""
    source, library = settings.pretrained, transformers_library()
    folder = folder or model_folder(source, settings.trust_remote_code)
    require_safetensors(folder, source)
    local = {"local_files_only": True, "trust_remote_code": settings.trust_remote_code}
    try:
        _check_code(folder, settings)
        config = library.AutoConfig.from_pretrained(folder, **local)
        before = config.id2label
        if labels:
            _name_labels(config, labels)
        network, loading = library.AutoModelForSequenceClassification.from_pretrained(
            folder,
            config=config,
            dtype=torch.float32,
            use_safetensors=True,
            ignore_mismatched_sizes=bool(labels),
            output_loading_info=True,
            **local,
        )
        tokenizer = library.AutoTokenizer.from_pretrained(folder, **local)
    except InputError:
        raise
    except Exception as error:  # the library has no common root for its errors
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{source} did not load ({cause}). Check its files.") from None
    if not labels:
        _check_classifier(source, config, loading["missing_keys"])
    # With no files for it, the library makes a tokenizer that reads every word as unknown.
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"{source} has no tokenizer that gives offsets. Add its tokenizer.json.")
    model = Transformer(settings, network, tokenizer)
    if config.id2label != before:
        model.redraw()
    return model
