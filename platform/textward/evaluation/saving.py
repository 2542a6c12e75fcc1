"""What a finished training leaves in its folder."""

from dataclasses import asdict
from pathlib import Path

from textward.base.files import remove, staged, write_json, write_json_lines
from textward.evaluation.fitting import FORMAT, Fit
from textward.models.conv import ConvModel
from textward.models.storage import save_model
from textward.spec.loading import write_spec


def save_fit(fit: Fit, folder: Path) -> ConvModel:
    """Write the best model, the spec that repeats it, and any splits that had to be made."""
    write_spec(fit.spec(), folder / "spec.yaml")
    model, best = fit.finish()
    validation = {"validation": asdict(best.accuracy), "step": best.step, "constant": best.constant}
    write_json(folder / "training.json", {"format": FORMAT, **validation})
    splits = fit.study.splits
    remove(folder / "splits")  # those of a model that this one replaces
    if splits.made:  # an audit of the user's whole file would include the training rows
        with staged(folder / "splits") as draft:
            for part in (splits.validation, splits.test):
                rows = zip(part.texts, part.required_labels(), strict=True)
                lines = ({"text": text, "label": label} for text, label in rows)
                role = "test" if part is splits.test else "validation"
                write_json_lines(draft / f"{role}.jsonl", lines)
    save_model(model, folder / "model")
    return model
