"""The commands that make models."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from textward.cli.jobs import sent_to_cluster
from textward.cli.options import (
    Address,
    Data,
    Detach,
    Encoding,
    Force,
    Header,
    LabelColumn,
    LabelMap,
    Model,
    NoTrack,
    OutFolder,
    Resume,
    SpecFile,
    TextColumn,
    TrustCode,
    Worksheet,
    parse_label_map,
)


def _program() -> str:
    """How to call textward again from this shell."""
    script = Path(sys.executable).with_name("textward")
    on_path = shutil.which("textward") == str(script)
    return "textward" if on_path or not script.exists() else shlex.quote(os.path.relpath(script))


def sweep(
    context: typer.Context,
    spec: SpecFile,
    out: OutFolder,
    address: Address = None,
    detach: Detach = False,
    resume: Resume = False,
    force: Force = False,
    no_track: NoTrack = False,
) -> None:
    """Search, train, audit and compare defenses."""
    from textward.spec.loading import load_spec

    if sent_to_cluster(context, load_spec(spec)[0].name):
        return
    from textward.api import training
    from textward.cli.terminal import TerminalProgress, say, show_table, warn
    from textward.reports import tables
    from textward.tracking.ui import ui_command

    result = training.sweep(
        spec, out, resume=resume, track=not no_track, force=force, progress=TerminalProgress()
    )
    for winners in result.by_dataset().values():
        say(tables.sweep_sentence(result, winners))
        show_table(*tables.leaderboard(result, winners))
        show_table(*tables.attack_board(result, winners))
        show_table(*tables.seed_table(result, winners))
    warn(tables.sweep_warnings(result))
    say(f"Report: {out / 'report.html'}")
    if not no_track:
        say(f"Compare the runs in MLflow: {ui_command(_program())}")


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
        label_map=parse_label_map(label_map or []),
        track=not no_track,
        progress=TerminalProgress(),
    )
    say(f"On validation the patched model is {percent(result.validation.clean)}% clean.")
    warn([UNFAITHFUL] * (not result.faithful))
    say(f"Model: {out / 'model'}. It is random: audit it, and go by the adaptive figure.")
