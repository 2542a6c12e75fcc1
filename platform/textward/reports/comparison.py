"""Which audits may be ranked together, and by which figure."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from textward.evaluation.gate import PINNED_LIMITS
from textward.evaluation.results import AuditResult

FORMAT = 1


@dataclass(frozen=True)
class Search:
    """What a study tried, on validation data."""

    trials: list[dict[str, Any]]  # each one's `params` and `validation`
    importance: dict[str, float]  # of the searched keys; empty where the trials cannot tell


@dataclass(frozen=True)
class Entry:
    title: str
    result: AuditResult
    search: Search | None = None


@dataclass(frozen=True)
class Group:
    """Audits of the same texts under the same threat, the best first."""

    entries: list[Entry]
    ranked_by: str | None  # "lower" or "upper"; None where neither would be fair

    @property
    def subject(self) -> str:
        result = self.entries[0].result
        name = " ".join(filter(None, (result.data["name"], result.data["split"])))
        return (
            f"{name} ({result.examples:,} texts) under {result.threat['name']} at δ={result.delta}"
        )

    def summary(self) -> dict[str, Any]:
        hashes = self.entries[0].result.fingerprints
        return {
            "subject": self.subject,
            "fingerprints": {key: hashes[key] for key in ("data", "threat")},
            "ranked_by": self.ranked_by,
            "entries": [
                {"title": title, "accuracy": asdict(it.accuracy), "intervals": it.intervals}
                for title, it in ((entry.title, entry.result) for entry in self.entries)
            ],
        }


def _has_proofs(result: AuditResult) -> bool:
    verifiers = {
        name for name, it in result.methods.items() if it.role == "verifier" and not it.skipped
    }
    return not result.random and bool(verifiers - {"enumerate"} or not result.verdicts["unknown"])


def _effort(result: AuditResult) -> object:
    return [result.limits[key] for key in PINNED_LIMITS], bool(result.limits["surrogate"])


def _fair_figure(results: Sequence[AuditResult]) -> str | None:
    """A model that met weaker attacks would look the more robust for it."""
    if all(map(_has_proofs, results)):
        return "lower"
    return "upper" if all(_effort(it) == _effort(results[0]) for it in results) else None


def _ranked(entries: list[Entry]) -> Group:
    figure = _fair_figure([entry.result for entry in entries])

    def merit(entry: Entry) -> tuple[bool, float, float]:
        accuracy = entry.result.accuracy
        return not entry.result.constant, getattr(accuracy, str(figure)), accuracy.clean

    return Group(sorted(entries, key=merit, reverse=True) if figure else entries, figure)


def grouped(entries: Iterable[Entry]) -> list[Group]:
    """By the hashes of the texts and the threat: names prove nothing."""
    groups: dict[object, list[Entry]] = {}
    for entry in entries:
        hashes = entry.result.fingerprints
        groups.setdefault((hashes["data"], hashes["threat"]), []).append(entry)
    return list(map(_ranked, groups.values()))
