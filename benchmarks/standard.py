"""What each search adds to `standard` on validation, and `standard` against the truth on test.

Usage: python benchmarks/standard.py [CASE...]   (takes about ten minutes)
"""

import math
import sys
import tempfile
from pathlib import Path

import textward
from measure import begin, report

SEARCHES = ("greedy", "beam", "random", "hotflip", "label_only")
VALIDATION, TEST = 100, 300
CHARACTERS = {"kind": "conv", "channels": 48, "embedding": 24}
WORDS = {"kind": "conv", "level": "word", "width": 3, "channels": 48, "embedding": "glove.6B.50d"}
CASES = {
    "labels only": (CHARACTERS, "keyboard_one", "augment", "exact"),
    "characters, adversarial": (CHARACTERS, "keyboard_one", "adversarial", "exact"),
    "words, none": (WORDS, "synonyms_counterfitted", "none", "exact"),
    "words, robust_encoding": (WORDS, "keyboard_one", "robust_encoding", "encodings"),
}


def trained(model, table, defense, folder):
    spec = {
        "data": "sst2",
        "model": model,
        "threat": {"table": table, "delta": 3},
        "training": {"steps": 800, "learning_rate": 0.01, "evaluations": 1, "validation_limit": 16},
        "defenses": [defense],
    }
    return textward.train(spec, folder, track=False).model


def additions(result, truth):
    """For each search: the texts that it breaks, and those that no other does."""
    broken = {it: {row.index for row in result.rows if it in row.attacks} for it in SEARCHES}
    for name in result.methods:
        others = set().union(*(it for key, it in broken.items() if key != name))
        own = broken[name]
        print(f"  {name}: {len(own)} of {truth.verdicts['broken']}, {len(own - others)} alone")


def measure(title, model, table, verifier):
    hidden = title == "labels only"
    attacked, asked = model.predict if hidden else model, ("sst2", table, 3)
    own = {"labels": model.labels, "track": False}
    chosen = own | {"split": "validation", "limit": VALIDATION}
    searches = [it for it in SEARCHES if it != "hotflip" or not hidden]
    additions(
        textward.audit(attacked, *asked, methods=searches, max_queries=1250, **chosen),
        textward.audit(model, *asked, methods=[verifier], **chosen),
    )
    truth = textward.audit(model, *asked, methods=[verifier], limit=TEST, **own).accuracy
    found = textward.audit(attacked, *asked, methods=["standard"], limit=TEST, **own).accuracy
    print(f"  test: {truth.clean:.1%} clean, {truth.lower:.1%} proven, {found.upper:.1%} standard")
    gap = 100 * (found.upper - truth.lower)
    report(f"{title}: points above the truth", gap, at_most=math.inf if hidden else 1)


def main():
    begin()
    for title in sys.argv[1:] or CASES:
        settings, table, defense, verifier = CASES[title]
        with tempfile.TemporaryDirectory() as scratch:
            model = trained(settings, table, defense, Path(scratch))
        print(title, flush=True)
        measure(title, model, table, verifier)


if __name__ == "__main__":
    main()
