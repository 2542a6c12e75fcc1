"""Print audits as the Markdown tables of docs/results.md.

Usage: python examples/papers/tables.py {table1,curves,compute,table6} AUDIT_FOLDER...
"""

import json
import sys
from pathlib import Path


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def percent(share):
    return f"{100 * share:.1f}"


def read(folder):
    name = folder.parent.name if folder.name == "audit" else folder.name
    return name, json.loads((folder / "result.json").read_text(encoding="utf-8"))


def oracle(accuracy):
    """One figure where every text is decided, else the range that holds it."""
    return "–".join(dict.fromkeys(percent(accuracy[end]) for end in ("lower", "upper")))


def table1(folders):
    header("training", "clean", "HotFlip", "IBP-verified", "oracle (95% interval)")
    for name, result in map(read, folders):
        delta, accuracy = str(result["delta"]), result["accuracy"]
        methods = (percent(result["methods"][it]["accuracy"][delta]) for it in ("hotflip", "ibp"))
        interval = "–".join(map(percent, result["intervals"]["lower"]))
        row(name, percent(accuracy["clean"]), *methods, f"{oracle(accuracy)} ({interval})")


def curves(folders):
    results = list(map(read, folders))
    deltas = list(results[0][1]["by_delta"])[1:]
    header("training", "clean", *(f"δ={delta}" for delta in deltas))
    for name, result in results:
        hotflip, ibp = (result["methods"][it]["accuracy"] for it in ("hotflip", "ibp"))
        cells = (
            f"{percent(ibp[at])} / **{oracle(result['by_delta'][at])}** / {percent(hotflip[at])}"
            for at in deltas
        )
        row(name, percent(result["accuracy"]["clean"]), *cells)


def compute(folders):
    """Enumeration certifies a robust text once it may score all other members of its space."""
    budgets = [10**power for power in range(2, 8)]
    header("training", *(f"{budget:,} passes" for budget in budgets))
    for folder in folders:
        lines = (folder / "examples.jsonl").read_text(encoding="utf-8").splitlines()
        sizes = [it["space_size"] for it in map(json.loads, lines) if it["verdict"] == "certified"]
        shares = (sum(size - 1 <= budget for size in sizes) / len(lines) for budget in budgets)
        row(read(folder)[0], *map(percent, shares))


def table6(folders):
    """A random model's cells are as published / adaptive."""
    attacks = ("hotflip_free", "hotflip_cosine", "fgsm", "textfooler", "textbugger")
    header("defense", "clean", "HF*", "HF", "FS", "TF", "TB", "mean")
    for name, result in map(read, folders):
        ran = {
            attack: list(it["evaluations"].values()) or [it["accuracy"][str(result["delta"])]]
            for attack, it in result["methods"].items()
        }
        ran["mean"] = [sum(it) / len(it) for it in zip(*ran.values(), strict=True)]
        cells = (
            " / ".join(map(percent, ran.get(it, ()))) or "not run" for it in (*attacks, "mean")
        )
        row(name, percent(result["accuracy"]["clean"]), *cells)


if __name__ == "__main__":
    tables = {"table1": table1, "curves": curves, "compute": compute, "table6": table6}
    if len(sys.argv) < 3 or sys.argv[1] not in tables:
        sys.exit(__doc__)
    tables[sys.argv[1]]([Path(folder) for folder in sys.argv[2:]])
