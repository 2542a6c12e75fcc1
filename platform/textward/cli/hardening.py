"""The command `harden`."""

from typing import Annotated, Any

import typer
from typer import Option

from textward.cli.jobs import sent_to_cluster
from textward.cli.options import (
    Address,
    AnyModel,
    Data,
    Detach,
    Force,
    Gpu,
    LabelMap,
    Labels,
    NoTrack,
    OutFolder,
    Resume,
    Split,
    TauTest,
    TrustCode,
    Workers,
    flags,
    given_flags,
    parse_label_map,
    parse_labels,
)
from textward.spec.encoding import HardenOptions
from textward.spec.schema import AuditSpec, Reading, ThreatSpec
from textward.spec.signatures import with_keywords

TOO_COSTLY = 1


@with_keywords([*flags(ThreatSpec), *flags(HardenOptions), *flags(AuditSpec), *flags(Reading)])
def harden(
    context: typer.Context,
    model: AnyModel,
    data: Data,
    out: OutFolder,
    *,
    split: Split = None,
    labels: Labels = None,
    label_map: LabelMap = None,
    tau_test: TauTest = None,
    trust_remote_code: TrustCode = False,
    workers: Workers = 1,
    gpu: Gpu = None,
    seed: Annotated[int, Option(help="Fixes the splits, the samples and the attacks.")] = 0,
    resume: Resume = False,
    address: Address = None,
    detach: Detach = False,
    force: Force = False,
    no_track: NoTrack = False,
    **_: Any,
) -> None:
    """Put a robust encoder in front of a model, and prove it."""
    if sent_to_cluster(context, "hardening"):
        return
    from textward.api import hardening
    from textward.cli.terminal import TerminalProgress, say, show_sections
    from textward.reports.hardening import hardening_section
    from textward.threats.threat import Threat

    result = hardening.harden(
        model,
        data,
        Threat(**given_flags(context, ThreatSpec)),
        out=out,
        split=split,
        labels=parse_labels(labels),
        label_map=parse_label_map(label_map or []),
        tau_test=tau_test,
        trust_remote_code=trust_remote_code,
        workers=workers,
        gpu=gpu,
        seed=seed,
        resume=resume,
        track=not no_track,
        force=force,
        progress=TerminalProgress(context.obj),
        **given_flags(context, HardenOptions)
        | given_flags(context, AuditSpec)
        | given_flags(context, Reading),
    )
    show_sections([hardening_section(result)])
    say(f"Model: {out / 'model'}. Report: {out / 'report.html'}")
    raise typer.Exit(0 if result.within_drop else TOO_COSTLY)
