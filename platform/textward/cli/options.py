"""The arguments and flags that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from textward.base.errors import InputError

if TYPE_CHECKING:
    from textward.data.dataset import Dataset
    from textward.spec.schema import Reading

SpecFile = Annotated[Path, Argument(metavar="SPEC", help="A YAML spec.")]
Model = Annotated[
    str,
    Argument(metavar="MODEL", help="A folder, a Hugging Face name, or a runs:/ or models:/ URI."),
]
TrustCode = Annotated[
    bool, Option("--trust-remote-code", help="Run the code that a Hugging Face model brings.")
]
TauTest = Annotated[float | None, Option(help="The τ of a patched model at inference.")]
LabelMap = Annotated[
    list[str] | None, Option(metavar="DATA=MODEL", help="Rename a label; repeatable.")
]
Data = Annotated[str, Option(help="A built-in name, a file, a folder, or hf:owner/name.")]
OutFolder = Annotated[Path, Option(metavar="DIR", help="The folder to write.")]
OutFile = Annotated[Path, Option(metavar="FILE", help="The file to write.")]
Split = Annotated[str | None, Option(help="The split to read.  [default: test]")]
TextColumn = Annotated[str | None, Option(help="The column that holds the texts.")]
LabelColumn = Annotated[str | None, Option(help="The column that holds the labels.")]
Encoding = Annotated[str | None, Option(help="The data file's encoding, such as cp1251.")]
Header = Annotated[bool | None, Option("--header/--no-header", help="Whether the file has one.")]
Worksheet = Annotated[str | None, Option(help="The sheet of a workbook to read.")]
SkipLabels = Annotated[
    list[str] | None,
    Option(
        "--skip-label",
        metavar="LABEL",
        help="Leave out the rows with this label, or with none for ''; repeatable.",
    ),
]
Force = Annotated[bool, Option("--force", help="Replace a finished result.")]
NoTrack = Annotated[bool, Option("--no-track", help="Record nothing in MLflow.")]


Resume = Annotated[bool, Option("--resume", help="Go on from where an interrupted run stopped.")]
Address = Annotated[
    str | None, Option(metavar="URL", help="Run on the Ray cluster whose dashboard is here.")
]
Detach = Annotated[bool, Option("--detach", help="Return once the job is submitted.")]
Workers = Annotated[int, Option(help="Above 1, share the work among Ray actors.")]


def parse_label_map(pairs: list[str]) -> dict[str, str]:
    # A lone pair may hold a comma in a label; several pairs in one flag are parted by commas.
    parts = [it for pair in pairs for it in (pair.split(",") if pair.count("=") > 1 else [pair])]
    if bad := [part for part in parts if "=" not in part]:
        raise InputError(f"--label-map {bad[0]!r} has no '='. Write DATA_LABEL=MODEL_LABEL.")
    return dict(part.split("=", 1) for part in parts)


def reading_flags(context: Context) -> "Reading":
    from textward.spec.schema import Reading, validate

    return validate(Reading, {key: context.params.get(key) for key in Reading.model_fields})


def named_data(context: Context, labelled: bool = True) -> "Dataset":
    """The rows that a command's DATA, --split and reading flags name."""
    from textward.data.loading import open_data

    given = context.params
    return open_data(given["data"], given["split"], reading_flags(context), labelled)
