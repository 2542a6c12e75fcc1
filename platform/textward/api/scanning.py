"""The function `textward.scan`."""

import os
import time as clock
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from textward.api.models import ModelSource, title_of
from textward.api.next_steps import NextSteps
from textward.api.preparing import (
    DataOrSource,
    Options,
    audit_limits,
    deadline_of,
    in_model_terms,
    input_paths,
    read_rows,
    refuse_what_cannot_run,
    take_up,
)
from textward.base.environment import in_job, submitted_path
from textward.base.outputs import claim_folder
from textward.base.progress import SILENT, Progress
from textward.data.resources import UnavailableError
from textward.evaluation.fingerprints import journal_subject
from textward.evaluation.pacing import audits_in_time
from textward.evaluation.reliance import words_leaned_on
from textward.evaluation.rows import sampled_rows
from textward.methods.context import Context
from textward.reports.scan import (
    SCAN_AUDIT_FILES,
    SCAN_FILES,
    Scanned,
    ScanResult,
    by_harm,
    shared_warnings,
    write_scan,
)
from textward.spec.schema import SCAN_KEYS, SCAN_TIME, Reading, validate
from textward.threats.battery import BATTERY, PHRASES, Evasion
from textward.threats.phrases import PhraseSource
from textward.threats.threat import Threat
from textward.tracking.runs import open_run

_WORDS_SHARE = 0.06  # of the time


def _threats(append: PhraseSource | None, notes: list[str]) -> Iterator[tuple[Evasion, Threat]]:
    for evasion in BATTERY:
        try:
            yield evasion, Threat(evasion.threat, evasion.delta)
        except UnavailableError as error:
            notes.append(f"The scan did not try {evasion.description}. {error}")
    if append is not None:
        yield PHRASES, Threat(delta=PHRASES.delta, append=append)


def scan(
    model: ModelSource,
    data: DataOrSource,
    *,
    out: str | os.PathLike[str],
    time: str | float = SCAN_TIME,
    append: PhraseSource | None = None,
    labels: Sequence[str] = (),
    label_map: Mapping[str, str] | None = None,
    split: str | None = None,
    trust_remote_code: bool = False,
    workers: int = 1,
    gpu: bool | None = None,
    seed: int = 0,
    resume: bool = False,
    track: bool = True,
    force: bool = False,
    progress: Progress = SILENT,
    **given: Any,
) -> ScanResult:
    """Try each kind of evasion on the same rows for about `time`, and rank them by their harm.

    `append` adds phrases as one more kind. The other keywords are those of `load_data`, and these
    of `audit`: `protect`, `threshold`, `pair_column`, `pair_first`, `unlabelled`, `limit` and
    `max_queries`.
    """
    began, notes = progress.began(), list[str]()
    loading_keys = {"labels": labels, "trust_remote_code": trust_remote_code}
    options = validate(Options, {"workers": workers, "gpu": gpu, "seed": seed, **loading_keys})
    reading = validate(
        Reading, {key: given.pop(key) for key in Reading.model_fields if key in given}
    )
    if unknown := given.keys() - set(SCAN_KEYS):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    asked, title = audit_limits(time=time, **given), title_of(model)
    files, inputs = SCAN_FILES + SCAN_AUDIT_FILES, input_paths(model, data, append)
    with claim_folder(out, "scan", files, force=force, resume=resume, inputs=inputs) as output:
        threats, rows = dict(_threats(append, notes)), read_rows(data, split, reading, asked)
        loaded = options.load(model, rows, asked, label_map)
        limits = in_model_terms(asked, loaded, label_map)
        contexts = [Context(loaded, it, limits, seed) for it in threats.values()]
        rows = sampled_rows(contexts[0], rows, limits.limit, seed, label_map)
        refuse_what_cannot_run(contexts[0], rows, label_map)
        take_up(
            contexts[0],
            output.open_journal(journal_subject(contexts[0], rows, label_map)),
            progress,
        )
        tags = {"name": title, "model": loaded.kind, "dataset": rows.name}
        with (
            options.executor(loaded, progress) as executor,
            open_run("scans", f"{title} on {rows.name}", tags, track, progress, output) as run,
        ):
            run.log_used_model(model)
            deadline, now = deadline_of(limits, began, len(contexts)) or 0.0, clock.monotonic()
            words = words_leaned_on(
                contexts[0], rows, label_map, now + _WORDS_SHARE * (deadline - now)
            )
            audits = audits_in_time(deadline, contexts, rows, label_map, executor, progress)
            ranked = by_harm(map(Scanned, threats, audits))
            steps = NextSteps(
                *(model, loaded, data, split, reading, asked),
                *(list(options.labels), label_map or {}, trust_remote_code, ranked),
            )
            warnings = [*notes, *shared_warnings(audits), *output.journal.notes]
            commands = steps.commands(submitted_path(out) if in_job() else Path(out))
            result = ScanResult(ranked, *words, commands, steps.suite(), warnings, run.stored_id)
            write_scan(result, output.draft, title)
            output.commit()
            evaded = {it.evasion.threat: it.evaded for it in ranked if it.evaded is not None}
            points = [(f"evaded/{name}", share, 0) for name, share in evaded.items()]
            run.log(
                [*points, ("test/clean_accuracy", audits[0].accuracy.clean, 0)], limits.question()
            )
            run.log_files(output.folder / it for it in (*SCAN_FILES, "audits"))
    return result
