"""Rerun the two papers' tables from their specs, and print each beside the paper's figures.

Usage: python examples/papers/run.py [TABLE...]
Results go to runs/papers/. What has finished is kept, and what was interrupted goes on.
"""

import sys
from functools import partial
from pathlib import Path

import yaml
from tables import TABLES, show

import textward
from textward.cli.terminal import TerminalProgress

HERE, OUT = Path(__file__).parent, Path("runs/papers")


def once(out, marker, work):
    if not (out / marker).is_file():
        work(out=out, progress=TerminalProgress())
    return out


def run_step(step):
    """Run one `train`, `harden`, `audit` or `sweep`, and return the folders of its audits."""
    keys = dict(step)
    if spec := keys.pop("train", None):
        out = Path(keys.get("out", OUT / Path(spec).stem))
        once(out, "training.json", partial(textward.train, HERE / f"{spec}.yaml"))
        return []
    if spec := keys.pop("sweep", None):
        sweep = partial(textward.sweep, HERE / f"{spec}.yaml", resume=True)
        return sorted(once(OUT / spec, "summary.json", sweep).glob("*/audit"))
    out = OUT / keys.pop("out")
    if model := keys.pop("harden", None):
        harden = partial(textward.harden, OUT / model, resume=True, **keys)
        return [once(out, "report.html", harden) / "after"]
    models = {name: OUT / it for name, it in keys.pop("audit").items()}
    return [
        once(out / name, "result.json", partial(textward.audit, it, resume=True, **keys))
        for name, it in models.items()
    ]


def main():
    index = yaml.safe_load((HERE / "index.yml").read_text(encoding="utf-8"))["tables"]
    if not set(sys.argv[1:]) <= index.keys():
        sys.exit(f"{__doc__}\nThe tables are {', '.join(index)}.")
    for name in sys.argv[1:] or index:
        table = index[name]
        for step in table.get("needs", ()):
            run_step(step)
        audits = [folder for step in table["rows"] for folder in run_step(step)]
        print(f"\n## {name}: {table['title']}\n")
        show(TABLES[table["print"]](audits), table.get("paper"))


if __name__ == "__main__":
    main()
