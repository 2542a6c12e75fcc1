"""The function `textward.harden`."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from textward.api.models import on_best_device, title_of
from textward.api.preparing import (
    Options,
    audit_limits,
    audit_tags,
    limit_keywords,
    refuse_what_cannot_run,
)
from textward.api.training import plan_of
from textward.base.errors import InputError
from textward.base.files import fingerprint, write_json_lines
from textward.base.journal import Journal
from textward.base.outputs import Output, claim_folder
from textward.base.progress import SILENT, Progress
from textward.data.dataset import Dataset
from textward.evaluation.audit import run_audit
from textward.evaluation.fingerprints import journal_subject
from textward.evaluation.results import AuditResult
from textward.methods.context import Context
from textward.methods.executor import Executor
from textward.methods.registry import require_resources
from textward.models.base import Classifier
from textward.models.devices import machine_resources
from textward.models.network import Network
from textward.models.storage import save_model
from textward.reports.comparison import Entry
from textward.reports.hardening import (
    HARDENING_FILES,
    HardenResult,
    numbers_changed,
    write_hardening,
)
from textward.reports.text import percent
from textward.spec.encoding import EncodingOptions, HardenOptions
from textward.spec.schema import AuditSpec, Budget, Reading, Spec, validate
from textward.spec.signatures import with_keywords
from textward.threats.threat import Threat, ThreatSource, threat_of
from textward.tracking.flavor import ship
from textward.tracking.results import accuracy_points, log_audit
from textward.tracking.runs import open_run
from textward.tracking.store import HOLDS
from textward.training.hardening import Candidate, Search
from textward.training.saving import HELD_OUT_FILES, save_held_out

# A bare transformer could spend hours on texts that no attack breaks, and that none can prove.
_BARE_QUERIES, _FEWEST_BARE_QUERIES = 2000, 1  # for all texts, and for each
_OUTSIDE_DELTA, _OUTSIDE_QUERIES = 3, 60

Source = str | os.PathLike[str]


def _as_files(model: object, data: object, scratch: Path) -> tuple[str, str]:
    """The model and the data as a spec names them. Objects in memory are written to `scratch`."""
    if isinstance(model, Network):
        save_model(model, scratch / "model")
        model = scratch / "model"
    if not isinstance(model, str | os.PathLike):
        raise InputError("harden saves the model with its encoder, so it cannot take a function.")
    if isinstance(data, Dataset):
        rows = zip(data.texts, data.required_labels(), strict=True)
        write_json_lines(data := scratch / "data.jsonl", ({"text": a, "label": b} for a, b in rows))
    return os.fspath(model), str(data)


def _outside_threats(context: Context, notes: list[str]) -> Iterator[tuple[str, Context]]:
    """Attacks that the encoder was not fitted to, each with its name."""
    other = Threat("disguises" if "any_edit" in context.threat.name else "any_edit", _OUTSIDE_DELTA)
    for method, name in {"greedy": other.name, "textbugger": "textbugger"}.items():
        own = {"methods": [method], "max_queries": _OUTSIDE_QUERIES, "surrogate": None}
        limits = context.limits.model_copy(update=own)
        try:
            require_resources([method], limits)
        except InputError as error:
            notes.append(f"{name} did not run. {error}")
            continue
        yield f"{name}, δ={_OUTSIDE_DELTA}", Context(context.model, other, limits, context.seed)


def _audit(
    context: Context, rows: Dataset, executor: Executor, output: Output, progress: Progress
) -> AuditResult:
    subject = journal_subject(context, rows)
    executor.journal = Journal(output.work / f"{subject}.jsonl", subject)
    executor.journal.resume()
    return run_audit(context, rows, executor=executor, progress=progress)


def _costs(search: Search, chosen: Candidate, changed: float) -> Iterator[str]:
    if not search.within_drop(chosen):
        yield (
            f"No setting keeps the clean accuracy within --max-clean-drop. The nearest has "
            f"{percent(chosen.clean)}% on validation, against {percent(search.clean)}%. Allow a "
            "larger drop, choose a smaller threat, or add --fine-tune."
        )
    if changed:
        yield (
            f"The encoder changes the numbers in {percent(changed)}% of the test texts. If numbers "
            "decide your labels, read them before the text is encoded."
        )


@with_keywords(limit_keywords("methods"))
def harden(
    model: Classifier | Source,
    data: Dataset | Source,
    threat: ThreatSource,
    delta: Budget | None = None,
    *,
    out: Source,
    max_clean_drop: float | None = None,
    fine_tune: int | None = None,
    language: str | None = None,
    outside_limit: int | None = None,
    methods: Sequence[str] = (),
    label_map: Mapping[str, str] | None = None,
    split: str | None = None,
    tau_test: float | None = None,
    trust_remote_code: bool = False,
    workers: int = 1,
    seed: int = 0,
    resume: bool = False,
    track: bool = True,
    force: bool = False,
    progress: Progress = SILENT,
    **given: Any,
) -> HardenResult:
    """Put a robust encoder in front of a model, audit it before and after, and write `out`.

    The encoder learns from the training rows, and its settings are chosen on validation rows: the
    most proven within `max_clean_drop`. `fine_tune` is a number of steps. `split` names the test
    rows, and `limit` samples them. The other keywords are those of `audit` and `load_data`.
    """
    chosen_by_user = {
        "max_clean_drop": max_clean_drop,
        "fine_tune": fine_tune,
        "language": language,
        "outside_limit": outside_limit,
    }
    wishes = validate(
        HardenOptions, {key: it for key, it in chosen_by_user.items() if it is not None}
    )
    options = validate(Options, {"workers": workers, "seed": seed})
    reading = {key: given.pop(key) for key in Reading.model_fields if key in given}
    limits: AuditSpec = audit_limits(methods=methods, **given)
    threat, title = threat_of(threat, delta), title_of(model)
    with (
        claim_folder(
            out, "hardening", HARDENING_FILES, force=force, resume=resume, inputs=[model, data]
        ) as output,
        tempfile.TemporaryDirectory() as scratch,
    ):
        source, rows_source = _as_files(model, data, Path(scratch))
        spec = {
            "data": {
                "source": rows_source,
                "label_map": dict(label_map or {}),
                "test_split": split or "test",
                **reading,
            },
            "model": {"from": source, "trust_remote_code": trust_remote_code},
            "threat": {"swap": True, "delta": 0},  # replaced below, since `threat` is already built
            "defenses": [
                {
                    "kind": "robust_encoding",
                    "language": wishes.language,
                    "fine_tune": wishes.fine_tune,
                }
            ],
            "audit": limits.model_dump() | {"methods": []},
            "seed": seed,
            "resources": machine_resources(),
        }
        plan = replace(plan_of(validate(Spec, spec), Path.cwd(), progress), threat=threat)
        (bare,), splits = plan.starts.values(), plan.studies[0].splits
        if bare.random or bare.encoder:
            cause = (
                "is random, so nothing can be proved of it"
                if bare.random
                else "has an encoder already"
            )
            raise InputError(f"{source} {cause}. Harden the folder 'base' inside it.")
        bare.set_noise(None, tau_test)
        output.protect(plan.inputs())
        output.check(HELD_OUT_FILES * splits.made)
        rows, notes = splits.test.sample(limits.limit, seed), list(plan.notes)
        before = replace(plan.test(on_best_device(bare)), limits=limits)
        if bare.costly and given.get("max_queries") is None:
            queries = min(max(_BARE_QUERIES // len(rows), _FEWEST_BARE_QUERIES), limits.max_queries)
            before = replace(before, limits=limits.model_copy(update={"max_queries": queries}))
        # A method that needs the encoder is for the hardened model alone.
        shared = [it for it in limits.methods if it != "encodings"]
        before = replace(before, limits=before.limits.model_copy(update={"methods": shared}))
        refuse_what_cannot_run(before, rows, None)
        output.open_journal(fingerprint(journal_subject(before, rows), wishes.model_dump()))
        tags = audit_tags(title, before, rows) | {"defense": "robust_encoding"}
        name = f"{title} on {splits.name}, {threat.name} δ={threat.delta}"
        with open_run("hardening", name, tags, track, progress, output) as run:
            search = Search(plan, bare, wishes.max_clean_drop, progress)
            chosen = search.choose()
            chosen = search.fine_tune(chosen, wishes.fine_tune) if wishes.fine_tune else chosen
            hardened, chosen.model.known_scores = chosen.model, None
            after = replace(plan.test(hardened), limits=limits)
            few = rows.sample(wishes.outside_limit, seed) if wishes.outside_limit else None
            with options.executor() as executor:
                audits = [_audit(it, rows, executor, output, progress) for it in (before, after)]
                outside = {
                    name: (
                        _audit(attack, few, executor, output, progress),
                        _audit(replace(attack, model=hardened), few, executor, output, progress),
                    )
                    for name, attack in (_outside_threats(before, notes) if few else ())
                    if few
                }
            changed = numbers_changed(rows.texts, hardened.rewrite(rows.texts))
            settled = {"language": wishes.language, "max_drop": wishes.max_clean_drop}
            result = HardenResult(
                model=hardened,
                before=audits[0],
                after=audits[1],
                settings=EncodingOptions(**chosen.settings, **settled).model_dump(),
                within_drop=search.within_drop(chosen),
                validation_clean=search.clean,
                candidates=[it.summary() | {"chosen": it is chosen} for it in search.candidates],
                outside=outside,
                numbers_changed=changed,
                warnings=[*_costs(search, chosen, changed), *notes],
                run_id=run.stored_id,
            )
            save_held_out(splits, output.draft)
            save_model(hardened, output.draft / "model")
            run.log_files([output.draft / "model"])
            ship(hardened, output.draft / "model", run)
            write_hardening(result, output.draft, title)
            output.commit()
            log_audit(run, Entry(f"{title}, hardened", result.after), rows, output.folder / "after")
            run.log_files(output.folder / it for it in ("hardening.json", "report.html", "before"))
            figures = accuracy_points("before", asdict(result.before.accuracy), 0)
            run.log(figures, result.settings, {HOLDS: "audit"})
    return result
