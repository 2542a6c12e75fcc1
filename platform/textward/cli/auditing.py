"""The commands that judge a model."""

from pathlib import Path
from typing import Annotated, Literal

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
    SkipLabels,
    Split,
    TauTest,
    TextColumn,
    TrustCode,
    Workers,
    Worksheet,
    named_data,
    parse_label_map,
)

REGRESSION = 1


def audit(
    context: typer.Context,
    model: Model,
    data: Data,
    delta: Annotated[int, Option(help="The most edits for each text.")],
    out: OutFolder,
    threat: Annotated[str | None, Option(help="A built-in table, or a TSV or JSON file.")] = None,
    level: Annotated[
        Literal["char", "word"] | None,
        Option(help="Whether the table acts on characters or words."),
    ] = None,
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
    skip_labels: SkipLabels = None,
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
    workers: Workers = 1,
    seed: Annotated[int, Option(help="Fixes the sample, the attacks and the noise.")] = 0,
    resume: Resume = False,
    address: Address = None,
    detach: Detach = False,
    force: Force = False,
    no_track: NoTrack = False,
) -> None:
    """Give each text a verdict: misclassified, broken, certified or unknown."""
    if sent_to_cluster(context, "audits"):
        return
    from textward.api import auditing
    from textward.cli.terminal import TerminalProgress, say, show_sections
    from textward.reports.comparison import Entry
    from textward.reports.sections import audit_section
    from textward.threats.threat import Threat

    result = auditing.audit(
        model,
        named_data(context),
        Threat(
            threat,
            delta,
            level=level,
            match_case=match_case,
            insert=insert,
            delete=delete,
            swap=swap,
        ),
        out=out,
        methods=method or (),
        label_map=parse_label_map(label_map or []),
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
        resume=resume,
        track=not no_track,
        force=force,
        progress=TerminalProgress(),
    )
    show_sections([audit_section(Entry(model, result))])
    say(f"Report: {out / 'report.html'}")


def check(
    context: typer.Context,
    model: Model,
    suite: Annotated[Path, Option(metavar="FILE", help="A YAML suite.")],
    baseline: Annotated[Path, Option(metavar="DIR", help="The audit to compare with.")],
    update_baseline: Annotated[
        bool, Option("--update-baseline", help="Make this audit the baseline.")
    ] = False,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write the reports here.")] = None,
    seed: Annotated[
        int | None, Option(help="For the attacks and the noise; the sample stays.")
    ] = None,
    trust_remote_code: TrustCode = False,
    workers: Workers = 1,
    address: Address = None,
    detach: Detach = False,
    force: Force = False,
    no_track: NoTrack = False,
) -> None:
    """Compare a model with a baseline, and exit with 1 if it has become weaker."""
    if sent_to_cluster(context, "checks"):
        return
    from textward.api import checking
    from textward.cli.terminal import TerminalProgress, say, show_table, warn
    from textward.reports import gate, tables

    result = checking.check(
        model,
        suite,
        baseline,
        update_baseline=update_baseline,
        out=out,
        seed=seed,
        trust_remote_code=trust_remote_code,
        workers=workers,
        track=not no_track,
        force=force,
        progress=TerminalProgress(),
    )
    warn(result.audit.warnings)
    if update_baseline:
        say(f"{tables.audit_sentence(result.audit)} That is now the baseline in {baseline}.")
        warn([] if result.passed else [f"It fails its own check. {gate.check_sentence(result)}"])
        return
    say(gate.check_sentence(result))
    show_table(*gate.figure_table(result))
    show_table(*gate.newly_broken_table(result, most=10))
    raise typer.Exit(0 if result.passed else REGRESSION)


def compare(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE...", help="Result folders, run ids or experiments."),
    ],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write a report and the tables here.")
    ] = None,
    force: Force = False,
) -> None:
    """Rank audited models side by side."""
    from textward.api import comparing
    from textward.cli.terminal import say, show_sections
    from textward.reports.sections import group_section

    show_sections(map(group_section, comparing.compare(sources, out, force=force)))
    say(f"Report: {out / 'report.html'}" if out else "For a report and its tables, add --out DIR.")
