"""Deciding the whole AG News test set for a model with hidden layers.

Usage: python benchmarks/ag_news.py   (takes about ten minutes)
It first trains the `exact` model of examples/papers/table1_ag_news.yaml.
"""

import random
import tempfile
import time
from pathlib import Path

import yaml

import textward
from measure import begin, conv1d_forward, race, report
from textward import Threat

SAMPLE = 2000
SPEC = Path(__file__).parent.parent / "examples" / "papers" / "table1_ag_news.yaml"


def trained_model():
    spec = yaml.safe_load(SPEC.read_text())
    spec["defenses"] = [it for it in spec["defenses"] if it["kind"] == "exact"]
    with tempfile.TemporaryDirectory() as scratch:
        return textward.train(spec, scratch, track=False).model


def timed_audit(model, data, delta, workers):
    began = time.perf_counter()
    result = textward.audit(model, data, "keyboard_one", delta, workers=workers, track=False)
    seconds = time.perf_counter() - began
    print(f"δ={delta}, {workers} process(es): {seconds:.0f} s for {result.space_size['total']:,}")
    print(f"  {result.accuracy}\n  {result.verdicts}")
    for name, method in result.methods.items():
        settled = f"certified {method.certified}, broke {method.broken}"
        print(f"  {name}: {method.examples} texts, {settled}, {method.seconds:.1f} s")
    return result, seconds


def main() -> None:
    begin()
    model, data = trained_model(), textward.load_data("ag_news")
    textward.audit(model, data, "keyboard_one", 2, limit=100, track=False)  # warm
    result, seconds = timed_audit(model, data, 2, workers=1)

    # The least that enumeration could do: nothing for a broken text, nothing past the cut.
    cut = model.settings.max_length
    texts = [row.text[:cut] for row in result.rows if row.verdict == "certified"]
    sizes = [Threat("keyboard_one", 2).space(text).count() for text in texts]
    sample = random.Random(0).choices(
        texts, sizes, k=SAMPLE
    )  # a member costs what its original does
    each = (
        race({f"conv1d on {SAMPLE} members": conv1d_forward(model, sample)}, 3).popitem()[1]
        / SAMPLE
    )
    print(f"Enumeration needs at least {sum(sizes):,} passes: {sum(sizes) * each / 3600:.1f} hours")
    report("enumeration through conv1d / cascade", sum(sizes) * each / seconds, at_least=1000)

    _, seconds = timed_audit(model, data, 3, workers=2)
    report("minutes at δ=3 on two cores, start-up included", seconds / 60, at_most=10)


if __name__ == "__main__":
    main()
