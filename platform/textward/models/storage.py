"""A model on disk: config.json, vocabulary.json and model.safetensors. Nothing is pickled."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from textward.base.errors import InputError
from textward.base.files import read_versioned, staged, write_json
from textward.base.version import __version__
from textward.models.conv import ConvModel, ConvSettings
from textward.spec.schema import validate

FORMAT = 1


def save_model(model: ConvModel, folder: Path) -> None:
    config = {
        "format": FORMAT,
        "textward": __version__,
        "labels": model.labels,
        "model": model.settings.model_dump(),
    }
    with staged(folder) as draft:
        write_json(draft / "config.json", config)
        write_json(draft / "vocabulary.json", model.vocabulary.symbols)
        save_file(model.state_dict(), draft / "model.safetensors")
        (draft / "model.safetensors").chmod((draft / "config.json").stat().st_mode)


def _read_config(folder: Path) -> tuple[dict[str, Any], ConvSettings]:
    if not (folder / "config.json").is_file():
        inner = folder / "model"
        cure = f"Did you mean {inner}?" if inner.is_dir() else "Name a saved model's folder."
        raise InputError(f"There is no model in {folder}: it has no config.json. {cure}")
    config = read_versioned(folder / "config.json", FORMAT)
    return config, validate(ConvSettings, config.get("model"), f"{folder / 'config.json'}: model")


def read_settings(folder: Path) -> ConvSettings:
    return _read_config(folder)[1]


def read_model(folder: Path) -> ConvModel:
    config, settings = _read_config(folder)
    try:
        symbols = json.loads((folder / "vocabulary.json").read_text(encoding="utf-8"))
        tensors = load_file(folder / "model.safetensors")
        model = ConvModel(settings, config["labels"], symbols, tensors["embedding"].shape[1])
        model.load_state_dict(tensors)
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"The model in {folder} is damaged ({cause}). Restore it.") from None
    return model.eval()
