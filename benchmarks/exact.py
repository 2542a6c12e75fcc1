"""The exact verifier and exact training against a plain forward pass and a normal step.

Usage: python benchmarks/exact.py   (needs SST-2; takes about a minute)
"""

from functools import partial
from pathlib import Path

from measure import begin, conv1d_forward, race, report
from textward import Dataset, Threat, load_data
from textward.base.progress import SILENT
from textward.evaluation.evidence import Evidence, admit
from textward.methods.base import Case
from textward.methods.context import Context
from textward.methods.executor import Executor
from textward.models.symbolic.conv import ConvModel
from textward.spec.schema import AuditSpec, Spec
from textward.training.fitting import Fit
from textward.training.plan import make_plan
from textward.verifiers.exact import ExactWorstCase
from textward_search_spaces import default_space

ROUNDS, STEPS = 15, 100
SPEC = {
    "data": {"source": "sst2", "train_split": "train_phrases"},
    "model": {"kind": "conv"},  # the paper's architecture
    "threat": {"table": "keyboard_one", "delta": 3},
    "training": {"steps": (ROUNDS + 1) * STEPS},
    "defenses": [{"kind": "none"}, {"kind": "exact", "ramp": 0.0}],
}


def train_a_while(fit: Fit) -> None:
    for _ in range(STEPS):
        fit.trainer.take_step()


def decide_all(model: ConvModel, data: Dataset, delta: int) -> None:
    """What an audit counts as the method's seconds: encoding, the recursion, and replay."""
    context, executor = Context(model, Threat("keyboard_one", delta), AuditSpec()), Executor()
    executor.share(context)
    labels = data.label_ids(model.labels).tolist()
    evidence = [Evidence(*row, delta) for row in zip(data.texts, labels, strict=True)]
    method = ExactWorstCase(context)
    cases = [Case(known.text, known.label, 0) for known in evidence]
    admit(method, evidence, method.run(cases, executor, SILENT), executor)
    assert not any(known.undecided for known in evidence)


def main() -> None:
    begin()
    plan = make_plan(Spec.model_validate(SPEC), Path.cwd(), default_space, SILENT)
    fits = {it.template.kind: Fit(plan, it, {}, 0) for it in plan.studies}
    print(f"{STEPS} training steps of 64 phrases")
    times = race({kind: partial(train_a_while, fit) for kind, fit in fits.items()}, ROUNDS)
    report("exact step / normal step", times["exact"] / times["none"], at_most=2.5)

    texts = load_data("sst2").texts
    for kind, fit in fits.items():
        # Labelled by the model itself, so that no text is skipped as misclassified.
        data = Dataset.of(texts, fit.model.predict(texts))
        print(f"All {len(texts):,} test sentences, on the model trained with '{kind}'")
        contenders = {
            f"δ={delta}": partial(decide_all, fit.model, data, delta) for delta in (3, 20)
        }
        times = race({"conv1d": conv1d_forward(fit.model, texts), **contenders}, ROUNDS)
        report("exact at δ=3 / conv1d forward pass", times["δ=3"] / times["conv1d"], at_most=1)
        report("exact at δ=20 / δ=3", times["δ=20"] / times["δ=3"], at_most=4)


if __name__ == "__main__":
    main()
