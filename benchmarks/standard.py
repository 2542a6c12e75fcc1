"""What each search adds to `standard` on validation, and `standard` against the truth on test.

Usage: python benchmarks/standard.py   (takes about ten minutes)
"""

import tempfile
from pathlib import Path

import textward
from measure import begin, report

SEARCHES = ("greedy", "beam", "random", "hotflip", "label_only")
VALIDATION, TEST = 60, 300
CHARACTERS = {"kind": "conv", "channels": 48, "embedding": 24}
WORDS = {"kind": "conv", "level": "word", "width": 3, "channels": 48, "embedding": "glove.6B.50d"}
CASES = {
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
    for name, own in broken.items():
        others = set().union(*(it for key, it in broken.items() if key != name))
        print(f"  {name}: {len(own)} of {truth.verdicts['broken']}, {len(own - others)} alone")


def main():
    begin()
    for title, (settings, table, defense, verifier) in CASES.items():
        with tempfile.TemporaryDirectory() as scratch:
            asked = (trained(settings, table, defense, Path(scratch)), "sst2", table, 3)
        print(title, flush=True)
        chosen = {"split": "validation", "limit": VALIDATION, "max_queries": 1500, "track": False}
        additions(*(textward.audit(*asked, methods=it, **chosen) for it in (SEARCHES, [verifier])))
        truth, found = (
            textward.audit(*asked, methods=[it], limit=TEST, track=False).accuracy
            for it in (verifier, "standard")
        )
        print(
            f"  test: {truth.clean:.1%} clean, {truth.lower:.1%} proven, {found.upper:.1%} standard"
        )
        report(f"{title}: points above the truth", 100 * (found.upper - truth.lower), at_most=1)


if __name__ == "__main__":
    main()
