"""The share of a default `textcnn` trial that validation takes, in CPU time.

Usage: python benchmarks/validation.py   (takes about two minutes)
"""

import tempfile

import textward
from measure import begin, report, timed
from textward.training.fitting import Fit
from textward.training.trainer import Trainer

THREATS = {"keyboard_one": 3, "synonyms_counterfitted": 3}


def main():
    begin()
    spent = timed((Trainer, "take_step"), (Fit, "_validate"))
    for table, delta in THREATS.items():
        spent.clear()
        spec = {
            "data": "sst2",
            "model": {"kind": "textcnn"},
            "threat": {"table": table, "delta": delta},
            "training": {"steps": 600},
            "defenses": ["none"],
        }
        with tempfile.TemporaryDirectory() as scratch:
            textward.train(spec, scratch, track=False)
        print(f"  steps: {spent['take_step']:.1f} s, validation: {spent['_validate']:.1f} s")
        report(f"{table}: validation's share", spent["_validate"] / spent.total(), at_most=0.333)


if __name__ == "__main__":
    main()
