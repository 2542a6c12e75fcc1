"""Print audits as the Markdown tables of the docs.

Usage: python examples/papers/tables.py {table1,curves,compute,attacks,counts} AUDIT_FOLDER...
"""

import json
import sys
from pathlib import Path


def show(lines, published=None):
    """Print a header and its rows. `published` has the paper's figures for each row's name."""
    header, *rows = map(list, lines)
    if published:
        header, rows = [*header, "the paper"], [[*it, published.get(it[0], "")] for it in rows]
    for cells in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, cells)), "|")


def percent(share):
    return f"{100 * share:.1f}"


def read(folder):
    name = folder.parent.name if folder.name == "audit" else folder.name
    return name, json.loads((folder / "result.json").read_text(encoding="utf-8"))


def oracle(accuracy):
    """One figure where every text is decided, else the range that holds it."""
    return "–".join(dict.fromkeys(percent(accuracy[end]) for end in ("lower", "upper")))


def table1(folders):
    yield ("training", "clean", "HotFlip", "IBP-verified", "oracle (95% interval)")
    for name, result in map(read, folders):
        delta, accuracy = str(result["delta"]), result["accuracy"]
        shares = (result["methods"].get(it, {}).get("accuracy", {}) for it in ("hotflip", "ibp"))
        methods = (percent(it[delta]) if delta in it else "not run" for it in shares)
        interval = "–".join(map(percent, result["intervals"]["lower"]))
        yield (name, percent(accuracy["clean"]), *methods, f"{oracle(accuracy)} ({interval})")


def curves(folders):
    results = list(map(read, folders))
    deltas = list(results[0][1]["by_delta"])[1:]
    yield ("training", "clean", *(f"δ={delta}" for delta in deltas))
    for name, result in results:
        hotflip, ibp = (result["methods"][it]["accuracy"] for it in ("hotflip", "ibp"))
        cells = (
            f"{percent(ibp[at])} / **{oracle(result['by_delta'][at])}** / {percent(hotflip[at])}"
            for at in deltas
        )
        yield (name, percent(result["accuracy"]["clean"]), *cells)


def compute(folders):
    """Enumeration certifies a robust text once it may score all other members of its space."""
    budgets = [10**power for power in range(2, 8)]
    yield ("training", *(f"{budget:,} passes" for budget in budgets))
    for folder in folders:
        lines = (folder / "examples.jsonl").read_text(encoding="utf-8").splitlines()
        sizes = [it["space_size"] for it in map(json.loads, lines) if it["verdict"] == "certified"]
        shares = (sum(size - 1 <= budget for size in sizes) / len(lines) for budget in budgets)
        yield (read(folder)[0], *map(percent, shares))


def attack_rows(folders, figures):
    results = list(map(read, folders))
    names = list(dict.fromkeys(name for _, it in results for name in it["methods"]))
    yield "defense", "clean", *names, "mean"
    for name, result in results:
        ran = {
            attack: figures(it) if result["random"] else [it["accuracy"][str(result["delta"])]]
            for attack, it in result["methods"].items()
        }
        ran["mean"] = [sum(it) / len(it) for it in zip(*ran.values(), strict=True)]
        cells = (" / ".join(map(percent, ran.get(it, ()))) or "not run" for it in [*names, "mean"])
        yield name, percent(result["accuracy"]["clean"]), *cells


def attacks(folders):
    """A random model's cells are as published / adaptive."""
    return attack_rows(folders, lambda method: list(method["evaluations"].values()))


def counts(folders):
    """A random model's cells are as its authors count / as published / adaptive."""
    return attack_rows(folders, lambda it: [it["authors_count"], *it["evaluations"].values()])


TABLES = {it.__name__: it for it in (table1, curves, compute, attacks, counts)}

if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in TABLES:
        sys.exit(__doc__)
    show(TABLES[sys.argv[1]]([Path(folder) for folder in sys.argv[2:]]))
