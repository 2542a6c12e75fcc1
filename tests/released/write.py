"""Write one small example of every stored format, with the installed textward."""

import json
import os
import shutil
import sys
import tempfile
from contextlib import nullcontext, suppress
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import textward
from networks import save_transformer
from textward.base.progress import Progress
from textward.models.storage import save_model
from textward.tracking.runs import Run

TEXTS = ["a warm and clever film", "Dull, slow & far too LONG!", "", "naïve 🙂"]
SMALL = {"channels": 4, "embedding": 4}
THREAT = {"table": "keyboard_one", "delta": 2}
SPEC = {
    "data": "sample",
    "model": {"kind": "conv", **SMALL},
    "threat": THREAT,
    "training": {"steps": 150, "learning_rate": 0.03, "evaluations": 1, "validation_limit": 8},
    "search": {"max_queries": 4},
    "defenses": ["none"],
}
MODELS = {
    "conv": {},
    "conv_word": {"model": {"kind": "conv", "level": "word", "hidden": [3], **SMALL}},
    "textcnn": {"model": {"kind": "textcnn", **SMALL}},
    "textrnn": {"model": {"kind": "textrnn", "max_length": 16, **SMALL}},
    "ensemble": {"defenses": [{"kind": "ensemble", "members": 2}]},
    "siena": {"defenses": [{"kind": "siena", "heads": 2, "head_size": 4}]},
    "scrnn": {"defenses": [{"kind": "scrnn", "words": 30, "units": 2}]},
}
SUITE = {"data": "sample", "threat": THREAT, "audit": {"limit": 20}}
SWEEP = SPEC | {"defenses": ["none", "exact"], "audit": {"limit": 10}}
AUDIT = {"methods": ["exact", "hotflip"], "limit": 20}


class Interrupt(Progress):
    """Ctrl-C as the nth bar with this description opens."""

    def __init__(self, description, nth=1):
        self.description, self.left = description, nth

    def bar(self, description, total):
        self.left -= description == self.description
        if not self.left:
            raise KeyboardInterrupt
        return nullcontext(lambda amount: None)


def write_models():
    for name, keys in MODELS.items():
        textward.train(SPEC | keys, f"trainings/{name}", track=False)
    Path("trainings/transformer").mkdir()
    tiny = textward.load_model(save_transformer("bert", Path("tiny"), size=4))
    save_model(tiny, Path("trainings/transformer/model"))
    shutil.rmtree("tiny")
    folders = sorted(Path("trainings").iterdir())
    models = {it.name: textward.load_model(it / "model", seed=0) for it in folders}
    return {
        name: {"fingerprint": it.fingerprint(), "scores": it.scores(TEXTS).tolist()}
        for name, it in models.items()
    }


def write_results():
    conv, siena = "trainings/conv/model", "trainings/siena/model"
    common = {"data": "sample", "threat": "keyboard_one", "delta": 2, "track": False}
    textward.audit(conv, out="audit", **common, **AUDIT)
    textward.audit(siena, out="random_audit", limit=6, max_queries=60, draws=8, **common)
    textward.check(conv, SUITE, "baseline", update_baseline=True, track=False)
    textward.check(conv, SUITE, "baseline", out="check", track=False)
    textward.compare(["audit", "baseline"], "comparison")
    textward.sweep(SWEEP, "sweep", track=False)
    with suppress(KeyboardInterrupt):
        textward.audit(
            conv, out="interrupted_audit", progress=Interrupt("hotflip"), **common, **AUDIT
        )
    with suppress(KeyboardInterrupt):
        textward.sweep(SWEEP, "interrupted_sweep", track=False, progress=Interrupt("exact", 2))


def write_outbox():
    """A run in experiment 0 that a store on a closed port never heard of."""
    run = Run("http://127.0.0.1:1", "0").start("while the store was down", {"defense": "none"})
    run.log([("train/loss", 0.25, 10)], {"seed": 0})
    run.log_files([Path("trainings/conv/training.json")])
    run.end()
    shutil.copytree(run.outbox.folder, "outbox", ignore=shutil.ignore_patterns(".lock"))


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    with tempfile.TemporaryDirectory() as home:
        os.environ["TEXTWARD_HOME"] = home
        inputs = {"texts": TEXTS, "suite": SUITE, "sweep": SWEEP, "audit": AUDIT, "spec": SPEC}
        Path("expected.json").write_text(json.dumps(inputs | {"models": write_models()}, indent=1))
        write_results()
        write_outbox()
    for archive in Path().rglob("textward.zip"):
        archive.unlink()
