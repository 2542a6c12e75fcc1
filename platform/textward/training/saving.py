"""Writing a finished training to its folder."""

from dataclasses import asdict
from pathlib import Path

from textward.base.files import write_json, write_json_lines
from textward.models.network import Network
from textward.models.storage import save_model
from textward.spec.loading import write_spec
from textward.training.fitting import FORMAT, Fit
from textward.training.plan import Study
from textward.training.scores import Score

REPRODUCING_SPEC = "reproduce.yaml"  # not spec.yaml, which may be the user's own


def training_files(study: Study) -> list[str]:
    """The names of the files that `save_fit` writes."""
    held_out = ["held_out/validation.jsonl", "held_out/test.jsonl"] * study.splits.made
    return ["training.json", REPRODUCING_SPEC, "model", *held_out]


def save_fit(fit: Fit, folder: Path) -> tuple[Network, Score]:
    """Write the best model, the spec that repeats it, and any splits that had to be made."""
    write_spec(fit.spec(), folder / REPRODUCING_SPEC)
    model, best = fit.finish()
    validation = {"validation": asdict(best.accuracy), "step": best.step, "constant": best.constant}
    write_json(
        folder / "training.json", {"format": FORMAT, **validation, "variants": best.variants}
    )
    splits = fit.study.splits
    if splits.made:  # an audit of the user's whole file would include the training rows
        for role, part in {"validation": splits.validation, "test": splits.test}.items():
            rows = zip(part.texts, part.required_labels(), strict=True)
            lines = ({"text": text, "label": label} for text, label in rows)
            write_json_lines(folder / "held_out" / f"{role}.jsonl", lines)
    save_model(model, folder / "model")
    return model, best
