"""The regression gate's verdict, for people and for CI systems."""

from pathlib import Path
from xml.etree import ElementTree

from textward.base.files import write_json, write_lines
from textward.evaluation.gate import CheckResult
from textward.evaluation.results import Example
from textward.reports.exports import Table, as_markdown
from textward.reports.tables import FIGURE_NAMES
from textward.reports.text import markdown, percent, visible
from textward.reports.witnesses import readable, score_change

CHECK_FILES = ("check.json", "junit.xml", "check.md")

_LISTED = 50


def _of_class(label: str | None) -> str:
    return "" if label is None else f" of the class {label!r}"


def check_sentence(check: CheckResult) -> str:
    failures = [
        f"{FIGURE_NAMES[name].capitalize()} {check.audit.measure}{_of_class(label)}: {cause}."
        for label, name, cause in check.failures()
    ]
    if check.false_alarms and check.false_alarms.failure:
        failures.append(f"False alarms: {check.false_alarms.failure}.")
    model = "the baseline's" if check.same_model else "not the baseline's"
    return " ".join(
        [
            f"The suite {check.suite} {'passed' if check.passed else 'FAILED'}.",
            *check.flaws,
            *failures,
            f"The model ({check.audit.fingerprints['model']}) is {model}.",
            f"Newly broken: {len(check.newly_broken)} of {check.audit.examples:,} texts.",
        ]
    )


def figure_table(check: CheckResult) -> Table:
    header = [
        check.audit.measure,
        "baseline %",
        "now %",
        "floor %",
        "largest drop",
        "paired p",
        "result",
    ]
    shown = {FIGURE_NAMES[name]: it for name, it in check.figures.items()}
    shown |= {
        FIGURE_NAMES[name] + _of_class(label): check.by_class[label][name]
        for label, name, _ in check.failures()
        if label is not None
    }
    rows = [
        [
            name,
            *map(percent, (it.baseline, it.now, it.floor, it.max_drop)),
            f"{it.p_value:.4f}",
            "FAILED" if it.failure else "passed",
        ]
        for name, it in shown.items()
    ]
    if rise := check.false_alarms:
        limits = f"at most {percent(rise.ceiling)}", f"rise of {percent(rise.max_rise)}"
        shares, outcome = (
            map(percent, (rise.baseline, rise.now)),
            "FAILED" if rise.failure else "passed",
        )
        rows.append(["false alarms", *shares, *limits, "", outcome])
    return Table(header, rows)


def _fooling_text(row: Example) -> str:
    changes = row.changes or next((it["changes"] for it in row.attacks.values()), None)
    return readable(row.text, changes) if changes else "(misclassified as it is)"


def newly_broken_table(check: CheckResult, most: int = _LISTED) -> Table:
    rows = [
        [
            str(row.index),
            row.label,
            row.text[:300],
            _fooling_text(row)[:300],
            score_change(row),
        ]
        for row in check.newly_broken[:most]
    ]
    return Table(["row", "label", "newly broken text", "witness", "score"], rows)


def _junit(check: CheckResult) -> str:
    failures = {f"{FIGURE_NAMES[name]}_accuracy": it.failure for name, it in check.figures.items()}
    by_class = [
        f"{FIGURE_NAMES[name]}{_of_class(label)}: {cause}"
        for label, name, cause in check.failures()
        if label is not None
    ]
    failures["classes"] = visible("; ".join(by_class)) or None
    failures |= {"false_alarms": check.false_alarms.failure} if check.false_alarms else {}
    failures["set_up"] = " ".join(check.flaws) or None
    name, failed = visible(check.suite), sum(map(bool, failures.values()))
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", name=name, tests=str(len(failures)), failures=str(failed), errors="0"
    )
    listing = "\n".join(" | ".join(map(visible, row)) for row in newly_broken_table(check).rows)
    for test, failure in failures.items():
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=test)
        if failure:
            ElementTree.SubElement(case, "failure", message=failure).text = listing
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode")


def write_check(check: CheckResult, folder: Path) -> None:
    lines = ["# Robustness check", "", markdown(check_sentence(check))]
    for table in (figure_table(check), newly_broken_table(check)):
        lines += ["", as_markdown(table)] if table.rows else []
    lines += ["", f"The first {_LISTED} are listed; check.json has all."] * (
        len(check.newly_broken) > _LISTED
    )
    lines += [
        line for warning in check.audit.warnings for line in ("", f"Warning: {markdown(warning)}")
    ]
    write_lines(folder / "check.md", lines)
    write_lines(folder / "junit.xml", ['<?xml version="1.0" encoding="utf-8"?>', _junit(check)])
    write_json(folder / "check.json", check.summary())
