"""What SIENA costs on BERT, at inference and in training.

Usage: python benchmarks/siena.py   (takes about three minutes)
"""

from functools import partial
from pathlib import Path

from measure import begin, race, report
from textward.base.noise import branch
from textward.base.progress import SILENT
from textward.models.wrappers.siena import StoredFeatures
from textward.spec.schema import Spec
from textward.training.backbones import Backbone
from textward.training.fitting import Fit
from textward.training.plan import make_plan
from textward_search_spaces import default_space

ROWS = 160  # a step costs the same however many rows there are, and features take time


def steps(fit, count):
    for _ in range(count):
        fit.trainer.take_step()


def main():
    begin()
    spec = {
        "data": {"source": "sst2", "train_limit": ROWS},
        "model": {"kind": "transformer", "pretrained": "google-bert/bert-base-uncased"},
        "threat": {"table": "keyboard_one", "delta": 1},
        "training": {"batch_size": 32},
        "defenses": ["none", "siena", {"kind": "siena", "beta_every": 1}],
    }
    plan = make_plan(Spec.model_validate(spec), Path.cwd(), default_space, SILENT)
    tuning, base = (Fit(plan, plan.studies[0], {}, 0) for _ in range(2))
    train = plan.studies[0].splits.train.texts
    shared = Backbone(base.model, StoredFeatures(train, base.model.feature_rows(train)))
    patch, papers = (Fit(plan, study, {}, 0, shared) for study in plan.studies[1:])

    period = patch.recipe.options.beta_every
    work = {
        "a fine-tuning step": (tuning, 1),
        f"{period} patch steps": (patch, period),
        "a patch step with β": (papers, 1),
    }
    times = race({name: partial(steps, *it) for name, it in work.items()}, rounds=3)
    tuned, patched, every = times.values()
    report("patch epoch / fine-tuning epoch", patched / period / tuned, at_most=0.25)
    report("the same with β at every step", every / tuned)

    model, texts = patch.model.finished(), plan.studies[0].splits.test.sample(32, 0).texts

    def query(draws):
        return model.draw(model.states(texts), branch(range(len(texts)), draws))

    contenders = {
        "base": partial(base.model.scores, texts),
        "patched": partial(model.scores, texts),
    }
    times = race(contenders | {f"{n} draws": partial(query, n) for n in (1, 64)}, rounds=5)
    report("patched / base inference", times["patched"] / times["base"], at_most=1.1)
    report("64 draws / one", times["64 draws"] / times["1 draws"], at_most=1.5)


if __name__ == "__main__":
    main()
