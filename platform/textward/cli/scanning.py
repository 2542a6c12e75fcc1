"""The command `scan`."""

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
    TrustCode,
    Workers,
    flags,
    given_flags,
    parse_label_map,
    parse_labels,
)
from textward.spec.schema import SCAN_KEYS, SCAN_TIME, AuditSpec, Reading, ThreatSpec
from textward.spec.signatures import with_keywords


@with_keywords([*flags(AuditSpec, *SCAN_KEYS), *flags(ThreatSpec, "append"), *flags(Reading)])
def scan(
    context: typer.Context,
    model: AnyModel,
    data: Data,
    out: OutFolder,
    *,
    time: Annotated[str, Option(metavar="DURATION", help="About how long to take.")] = SCAN_TIME,
    split: Split = None,
    labels: Labels = None,
    label_map: LabelMap = None,
    trust_remote_code: TrustCode = False,
    workers: Workers = 1,
    gpu: Gpu = None,
    seed: Annotated[int, Option(help="Fixes the sample and the attacks.")] = 0,
    resume: Resume = False,
    address: Address = None,
    detach: Detach = False,
    force: Force = False,
    no_track: NoTrack = False,
    **_: Any,
) -> None:
    """Try each kind of evasion, and say what to do about the worst. Start here."""
    if sent_to_cluster(context, "scans"):
        return
    from textward.api import scanning
    from textward.cli.terminal import TerminalProgress, say, show_sections
    from textward.reports.scan import scan_section

    result = scanning.scan(
        model,
        data,
        out=out,
        append=context.params["append"],
        split=split,
        labels=parse_labels(labels),
        label_map=parse_label_map(label_map or []),
        trust_remote_code=trust_remote_code,
        workers=workers,
        gpu=gpu,
        seed=seed,
        resume=resume,
        track=not no_track,
        force=force,
        progress=TerminalProgress(context.obj),
        **given_flags(context, AuditSpec) | given_flags(context, Reading),
    )
    show_sections([scan_section(result)])
    say(f"Report: {out / 'report.html'}")
    say(f"Next: {result.commands[0]}")
