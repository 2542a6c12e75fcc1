"""What an audit found, and its stored form."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from textward.base.errors import InputError
from textward.base.files import read_versioned, write_json, write_json_lines
from textward.base.spool import Spool

FORMAT = 1

Verdict = Literal["misclassified", "broken", "certified", "unknown"]


@dataclass(frozen=True)
class Example:
    index: int
    text: str
    label: str
    prediction: str | None  # None where the scores are not finite
    verdict: Verdict
    method: str | None
    witness: str | None
    witness_prediction: str | None
    edits: int | None
    changes: list[tuple[int, int, str]] | None  # (start, end, replacement) in the original
    safe_up_to: int | None  # None when misclassified
    reason: str | None  # why it is unknown
    space_size: int
    queries: int
    truncated: bool
    attacks: dict[str, dict[str, Any]] = field(default_factory=dict)  # each one's fooling text
    shares: dict[str, float] | None = None  # of a random model's draws that are right


@dataclass(frozen=True)
class Accuracy:
    """The true robust accuracy lies between `lower` and `upper`."""

    clean: float
    lower: float
    upper: float


@dataclass(frozen=True)
class MethodResult:
    """`accuracy` is by budget: the share proved for a verifier, the share unbroken for an attack.

    With the scope "undecided" the method saw only what earlier ones left, and `accuracy` includes
    their evidence. A method that was skipped has no accuracy.
    """

    role: Literal["verifier", "attack"]
    scope: Literal["all", "undecided"]
    accuracy: dict[str, float]
    examples: int = 0
    certified: int = 0
    broken: int = 0
    seconds: float = 0.0
    queries: int = 0
    skipped: str | None = None
    # For attacks:
    own_candidates: bool = False  # its texts need not lie in the threat's space
    interval: tuple[float, float] | None = None
    macro_f1: float | None = None
    success_rate: float | None = None  # among the texts that it was given
    mean_queries: float | None = None
    mean_edits: float | None = None  # of its fooling texts
    evaluations: dict[str, float] = field(default_factory=dict)  # as in `AuditResult`


@dataclass(frozen=True, repr=False)
class AuditResult:
    delta: int
    accuracy: Accuracy
    any_attack: float  # `upper`, but counting fooling texts outside the threat's space too
    random: bool
    evaluations: dict[str, float]  # of a random model: "as_published" and "adaptive"
    intervals: dict[str, tuple[float, float]]
    by_delta: dict[str, Accuracy]
    macro_f1: dict[str, float]
    verdicts: dict[str, int]
    trivial_certificates: int  # those whose space holds the original alone
    truncated: int
    space_size: dict[str, int]
    constant: bool  # one prediction for texts of several labels
    warnings: list[str]
    methods: dict[str, MethodResult]
    setup_seconds: float
    workers: list[dict[str, Any]]  # the node and the GPUs of each actor
    data: dict[str, Any]
    threat: dict[str, Any]
    limits: dict[str, Any]
    fingerprints: dict[str, Any]
    rows: Sequence[Example]  # of a large audit, they wait in a temporary file

    @property
    def examples(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"AuditResult({self.examples} examples, delta={self.delta}, {self.accuracy})"

    def summary(self) -> dict[str, Any]:
        """The content of result.json."""
        values = {name: value for name, value in vars(self).items() if name != "rows"}
        return {
            "format": FORMAT,
            "examples": self.examples,
            **values,
            "accuracy": asdict(self.accuracy),
            "by_delta": {delta: asdict(point) for delta, point in self.by_delta.items()},
            "methods": {name: asdict(method) for name, method in self.methods.items()},
        }


def write_result(result: AuditResult, folder: Path) -> None:
    """result.json comes last: where it stands, the examples beside it are its own."""
    (folder / "result.json").unlink(missing_ok=True)
    write_json_lines(folder / "examples.jsonl", map(vars, result.rows))
    write_json(folder / "result.json", result.summary())


def read_result(folder: Path) -> AuditResult:
    stored = read_versioned(folder / "result.json", FORMAT)
    try:
        with (folder / "examples.jsonl").open(encoding="utf-8") as lines:
            rows = Spool(Example(**json.loads(line)) for line in lines)
        if len(rows) != stored["examples"]:
            raise ValueError(f"{len(rows)} of {stored['examples']} examples are there")
        values = {it.name: stored[it.name] for it in fields(AuditResult) if it.name != "rows"}
        values["accuracy"] = Accuracy(**stored["accuracy"])
        values["by_delta"] = {at: Accuracy(**it) for at, it in stored["by_delta"].items()}
        values["methods"] = {name: MethodResult(**it) for name, it in stored["methods"].items()}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"The audit in {folder} is damaged ({error}). Restore it.") from None
    return AuditResult(**values, rows=rows.settled())
