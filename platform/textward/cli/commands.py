"""The commands. Each imports what it needs when it runs, so that --help answers at once."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from textward.base.errors import InputError
from textward.base.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
data_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Look at data.")
app.add_typer(data_app, name="data")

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
Data = Annotated[str, Option(help="A built-in name, a file, a folder of splits, or hf:owner/name.")]
OutFolder = Annotated[Path, Option(metavar="DIR", help="The folder to write.")]
OutFile = Annotated[Path, Option(metavar="FILE", help="The file to write.")]
Split = Annotated[str | None, Option(help="The split to read.  [default: test]")]
TextColumn = Annotated[str | None, Option(help="The column that holds the texts.")]
LabelColumn = Annotated[str | None, Option(help="The column that holds the labels.")]
Encoding = Annotated[str | None, Option(help="The data file's encoding, such as cp1251.")]
Header = Annotated[bool | None, Option("--header/--no-header", help="Whether the file has one.")]
Worksheet = Annotated[str | None, Option(help="The sheet of a workbook to read.")]
Force = Annotated[bool, Option("--force", help="Replace a finished result.")]
NoTrack = Annotated[bool, Option("--no-track", help="Record nothing in MLflow.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"textward {__version__}")
        raise typer.Exit


@app.callback()
def textward(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Attack, harden and certify text classifiers against word and character changes."""


def _program() -> str:
    """How to call textward again from this shell."""
    script = Path(sys.executable).with_name("textward")
    on_path = shutil.which("textward") == str(script)
    return "textward" if on_path or not script.exists() else shlex.quote(os.path.relpath(script))


def _label_map(pairs: list[str]) -> dict[str, str]:
    # A lone pair may hold a comma in a label; several pairs in one flag are parted by commas.
    parts = [it for pair in pairs for it in (pair.split(",") if pair.count("=") > 1 else [pair])]
    if bad := [part for part in parts if "=" not in part]:
        raise InputError(f"--label-map {bad[0]!r} has no '='. Write DATA_LABEL=MODEL_LABEL.")
    return dict(part.split("=", 1) for part in parts)


@app.command()
def sweep(spec: SpecFile, out: OutFolder, force: Force = False, no_track: NoTrack = False) -> None:
    """Search, train, audit and compare defenses."""
    from textward.api import training
    from textward.cli.terminal import TerminalProgress, say, show_table, warn
    from textward.reports import tables
    from textward.tracking.ui import ui_command

    result = training.sweep(spec, out, track=not no_track, force=force, progress=TerminalProgress())
    for winners in result.by_dataset().values():
        say(tables.sweep_sentence(result, winners))
        show_table(*tables.leaderboard(result, winners))
        show_table(*tables.attack_board(result, winners))
        show_table(*tables.seed_table(result, winners))
    warn(tables.sweep_warnings(result))
    say(f"Report: {out / 'report.html'}")
    if not no_track:
        say(f"Compare the runs in MLflow: {ui_command(_program())}")


@app.command()
def train(
    spec: SpecFile,
    out: OutFolder,
    seed: Annotated[int | None, Option(help="Train with this seed, on the same splits.")] = None,
    force: Force = False,
    no_track: NoTrack = False,
) -> None:
    """Train one model from a spec with one defense and no ranges."""
    from textward.api import training
    from textward.cli.terminal import TerminalProgress, say, warn
    from textward.reports.text import percent

    bars = TerminalProgress()
    result = training.train(spec, out, seed=seed, track=not no_track, force=force, progress=bars)
    scores = result.validation
    say(
        f"Kept step {result.step:,}. On validation: {percent(scores.clean)}% clean, "
        f"{percent(scores.lower)}% proven, {percent(scores.upper)}% attacked."
    )
    warn(["The model predicts one class for every text. Train it longer."] * result.constant)
    say(f"Model: {out / 'model'}")


@app.command()
def patch(
    model: Model,
    data: Data,
    out: OutFolder,
    tau_train: Annotated[float | None, Option(help="τ in training.  [default: 0.1]")] = None,
    tau_test: Annotated[float | None, Option(help="τ at inference.  [default: 0.1]")] = None,
    heads: Annotated[int | None, Option(help="K.  [default: 5]")] = None,
    candidates: Annotated[int | None, Option(help="T.  [default: 3]")] = None,
    gamma: Annotated[float | None, Option(help="γ.  [default: 0.5]")] = None,
    beta_every: Annotated[int | None, Option(help="Steps for each β step.  [default: 20]")] = None,
    steps: Annotated[int | None, Option(help="Training steps.  [default: 400]")] = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    header: Header = None,
    sheet: Worksheet = None,
    label_map: LabelMap = None,
    trust_remote_code: TrustCode = False,
    seed: Annotated[int, Option(help="Fixes the splits and the training.")] = 0,
    force: Force = False,
    no_track: NoTrack = False,
) -> None:
    """Put SIENA's stochastic experts on a trained model."""
    from textward.api import patching
    from textward.cli.terminal import TerminalProgress, say, warn
    from textward.reports.tables import UNFAITHFUL
    from textward.reports.text import percent

    result = patching.patch(
        model,
        data,
        out,
        tau_train=tau_train,
        tau_test=tau_test,
        heads=heads,
        candidates=candidates,
        gamma=gamma,
        beta_every=beta_every,
        steps=steps,
        text_column=text_column,
        label_column=label_column,
        encoding=encoding,
        header=header,
        sheet=sheet,
        trust_remote_code=trust_remote_code,
        seed=seed,
        force=force,
        label_map=_label_map(label_map or []),
        track=not no_track,
        progress=TerminalProgress(),
    )
    say(f"On validation the patched model is {percent(result.validation.clean)}% clean.")
    warn([UNFAITHFUL] * (not result.faithful))
    say(f"Model: {out / 'model'}. It is random: audit it, and go by the adaptive figure.")


@app.command()
def audit(
    model: Model,
    data: Data,
    delta: Annotated[int, Option(help="The most edits for each text.")],
    out: OutFolder,
    threat: Annotated[str | None, Option(help="A built-in table, or a TSV or JSON file.")] = None,
    insert: Annotated[str, Option(metavar="ALPHABET", help="Allow inserting these.")] = "",
    delete: Annotated[bool, Option("--delete", help="Allow deleting characters.")] = False,
    swap: Annotated[bool, Option("--swap", help="Allow swapping adjacent characters.")] = False,
    match_case: Annotated[
        bool, Option("--match-case", help="Do not apply lower-case entries to capitals.")
    ] = False,
    method: Annotated[
        list[str] | None, Option(help="Run this on every text; repeatable.  [default: the cascade]")
    ] = None,
    split: Split = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    header: Header = None,
    sheet: Worksheet = None,
    label_map: LabelMap = None,
    limit: Annotated[int | None, Option(help="Audit a seeded sample of this size.")] = None,
    max_queries: Annotated[
        int | None, Option(help="Forward passes for each text.  [default: 5000]")
    ] = None,
    max_states: Annotated[
        int | None, Option(help="Numbers that a verifier may hold for a text.  [default: 20000000]")
    ] = None,
    max_candidates: Annotated[
        int | None, Option(help="Steps of `incremental` for a text.  [default: 100000000]")
    ] = None,
    surrogate: Annotated[str | None, Option(metavar="MODEL", help="For `transfer`.")] = None,
    transfer_with: Annotated[
        str | None, Option(help="The attack that runs on the surrogate.  [default: greedy]")
    ] = None,
    beam_width: Annotated[
        int | None, Option(help="Of `beam` and `hotflip`.  [default: 10]")
    ] = None,
    draws: Annotated[int | None, Option(help="To judge a random model.  [default: 64]")] = None,
    synonyms: Annotated[str | None, Option(help="The table of TextFooler and TextBugger.")] = None,
    synonym_vectors: Annotated[
        str | None, Option(help="Take their synonyms from these vectors instead.")
    ] = None,
    encoder: Annotated[str | None, Option(help="Their sentence-transformers model.")] = None,
    tau_test: TauTest = None,
    trust_remote_code: TrustCode = False,
    workers: Annotated[int, Option(help="Above 1, share the work among Ray actors.")] = 1,
    seed: Annotated[int, Option(help="Fixes the sample, the attacks and the noise.")] = 0,
    force: Force = False,
    no_track: NoTrack = False,
) -> None:
    """Give each text a verdict: misclassified, broken, certified or unknown."""
    from textward.api import auditing
    from textward.cli.terminal import TerminalProgress, say, show_table, warn
    from textward.data.loading import load_data
    from textward.reports import tables
    from textward.threats.threat import Threat

    result = auditing.audit(
        model,
        load_data(
            data,
            split,
            text_column=text_column,
            label_column=label_column,
            encoding=encoding,
            header=header,
            sheet=sheet,
        ),
        Threat(threat, delta, match_case=match_case, insert=insert, delete=delete, swap=swap),
        out=out,
        methods=method or (),
        label_map=_label_map(label_map or []),
        limit=limit,
        max_queries=max_queries,
        max_states=max_states,
        max_candidates=max_candidates,
        surrogate=surrogate,
        transfer_with=transfer_with,
        beam_width=beam_width,
        draws=draws,
        synonyms=synonyms,
        synonym_vectors=synonym_vectors,
        encoder=encoder,
        tau_test=tau_test,
        trust_remote_code=trust_remote_code,
        workers=workers,
        seed=seed,
        track=not no_track,
        force=force,
        progress=TerminalProgress(),
    )
    say(tables.audit_sentence(result))
    show_table(*tables.accuracy_table(result))
    show_table(*tables.method_table(result))
    show_table(*tables.attack_table(result))
    warn(result.warnings)
    say(f"Report: {out / 'report.html'}")


@app.command()
def predict(
    model: Model,
    data: Data,
    out: OutFile,
    split: Split = None,
    text_column: TextColumn = None,
    encoding: Encoding = None,
    header: Header = None,
    sheet: Worksheet = None,
    seed: Annotated[int | None, Option(help="Makes a patched model repeat.")] = None,
    tau_test: TauTest = None,
    trust_remote_code: TrustCode = False,
    force: Force = False,
) -> None:
    """Write each row's prediction and logits as JSON Lines."""
    from textward.api.models import load_model, write_predictions
    from textward.cli.terminal import TerminalProgress, say, warn
    from textward.data.loading import load_data

    rows = load_data(
        data,
        split,
        text_column=text_column,
        encoding=encoding,
        header=header,
        sheet=sheet,
        labelled=False,
    )
    loaded = load_model(model, seed=seed, tau_test=tau_test, trust_remote_code=trust_remote_code)
    write_predictions(loaded, rows, out, force, TerminalProgress())
    warn(rows.warnings())
    say(f"Wrote {len(rows):,} predictions to {out}")


@app.command()
def counter_fit(
    vectors: Annotated[str, Argument(metavar="VECTORS", help="A built-in name or a GloVe file.")],
    out: OutFile,
    synonyms: Annotated[Path | None, Option(help="A table file.  [default: PPDB]")] = None,
    antonyms: Annotated[Path | None, Option(help="A table file.  [default: PPDB, WordNet]")] = None,
    force: Force = False,
) -> None:
    """Pull synonyms' vectors together and push antonyms' apart."""
    from textward.api.vectors import counter_fit
    from textward.cli.terminal import TerminalProgress, say

    bars = TerminalProgress()
    counter_fit(vectors, out, synonyms=synonyms, antonyms=antonyms, force=force, progress=bars)
    say(f"Wrote {out}")


@app.command()
def ui(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(help="The port to listen on.")] = 5000,
) -> None:
    """Serve the MLflow UI on the store in use."""
    from textward.tracking.ui import check_can_serve, serve, server_url

    if url := server_url():
        typer.echo(f"The tracking server has its own UI: {url}")
        return
    check_can_serve(host, port)
    typer.echo(f"MLflow starts at http://{host}:{port} (Ctrl-C stops it)")
    serve(host, port)


@data_app.command()
def inspect(
    data: Annotated[str, Argument(metavar="DATA", help="As for --data.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    split: Split = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    header: Header = None,
    sheet: Worksheet = None,
) -> None:
    """Show what is read: rows, labels, columns, encoding, and the lines that were skipped."""
    from textward.cli.terminal import say, show_table
    from textward.data.loading import load_data

    rows = load_data(
        data,
        split,
        text_column=text_column,
        label_column=label_column,
        encoding=encoding,
        header=header,
        sheet=sheet,
    )
    facts = {**rows.describe(), "fingerprint": rows.fingerprint()}
    if as_json:
        typer.echo(json.dumps({"format": 1, **facts}, indent=2))
        return
    skipped = [[str(it["line"]), it["reason"]] for it in facts.pop("skipped")]
    for name, value in facts.items():
        say(f"{name}: {value}")
    show_table(["skipped line", "reason"], skipped)
    first = zip(rows.required_labels()[:5], rows.texts, strict=False)
    show_table(["label", "text"], [[label, text[:200]] for label, text in first])
