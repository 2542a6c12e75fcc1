"""Sweep every defense, audit each winner under each threat alone, and compare them.

Usage: python examples/benchmark/run.py
Results go to runs/benchmark/. What has finished is kept, and what was interrupted goes on.
"""

from pathlib import Path

import textward
from textward.cli.terminal import TerminalProgress

OUT = Path("runs/benchmark")
THREATS = {"characters": "keyboard_one", "words": "synonyms_ppdb_small"}
# These fit two cores. For a paper, drop them all, raise δ, and name the method standard.
LIMITS = {"limit": 30, "max_queries": 24, "votes": 64, "draws": 16}


def main():
    if not (OUT / "sweep" / "summary.json").is_file():
        spec = Path(__file__).with_name("sweep.yaml")
        textward.sweep(spec, OUT / "sweep", resume=True, progress=TerminalProgress())
    for name, threat in THREATS.items():
        for folder in sorted((OUT / "sweep").glob("*/model")):
            out = OUT / name / folder.parent.name
            if not (out / "result.json").is_file():
                textward.audit(
                    folder,
                    "sst2",
                    threat,
                    1,
                    out=out,
                    resume=True,
                    progress=TerminalProgress(),
                    **LIMITS,
                )
        textward.compare(sorted((OUT / name).iterdir()), OUT / f"{name}-comparison", force=True)
        print(
            (OUT / f"{name}-comparison" / "tables" / "leaderboard.md").read_text(encoding="utf-8")
        )


if __name__ == "__main__":
    main()
