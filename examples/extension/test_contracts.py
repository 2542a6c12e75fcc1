"""textward's contract tests, on this package's classes. Run them with pytest."""

from typing import ClassVar

import textward
from textward.testing import DefenseContract, VerifierContract

UNLEET = {"kind": "sturdy.wrapper:UndoLeetspeak"}


class TestLabelSmoothing(DefenseContract):
    entry: ClassVar = {"kind": "sturdy.defense:LabelSmoothing"}


class TestUnleet(DefenseContract):
    entry = UNLEET


class TestUndone(VerifierContract):
    method = "sturdy.verifier:Undone"
    threat = textward.Threat({"a": ["4"], "e": ["3"], "o": ["0"], "u": ["v"]}, delta=2)

    def model(self, folder):
        spec = {
            "data": "sample",
            "model": {"kind": "conv", "channels": 16, "embedding": 8},
            "threat": {"table": "keyboard_one", "delta": 0},
            "training": {"steps": 60, "learning_rate": 0.02, "evaluations": 1},
            "defenses": [UNLEET],
        }
        return textward.train(spec, folder, track=False).model
