"""Time and memory at ten times the rows and ten times the text length, up to a million rows.

Usage: python benchmarks/scaling.py   (needs SST-2; takes about eight minutes)
Each job runs in a fork of a warm process, so imports and compiling do not flatten the ratios.
"""

import csv
import os
import tempfile
import traceback
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch

import textward
from measure import begin, report
from textward import Dataset, Threat
from textward.base.environment import collect_garbage_seldom
from textward.models.building import build_model
from textward.models.symbolic.conv import ConvSettings

TYPOS, SLIPS = Threat("keyboard_one", 3), Threat(delete=True, swap=True, delta=2)
SHORT, LONG = 200, 2000
NOISE = 1.15  # linear growth gives exactly 10, and timings vary


def cost(work):
    """CPU seconds, and the process's peak memory in MiB."""
    if not (child := os.fork()):
        try:
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    _, status, usage = os.wait4(child, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def grow(name, job, size, most_memory=10, rounds=3):
    job(size // 100)()
    small, large = job(size), job(10 * size)
    seconds, memory, later, more = np.median([cost(small) + cost(large) for _ in range(rounds)], 0)
    print(
        f"  {size:,} → {10 * size:,}: {seconds:.1f} → {later:.1f} s, {memory:.0f} → {more:.0f} MiB"
    )
    report(f"{name}, time", later / seconds, at_most=10 * NOISE)
    report(f"{name}, memory", more / memory, at_most=most_memory)


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        writer.writerows(rows)
    return path


def main():
    begin()
    collect_garbage_seldom()  # as the commands do
    data, scratch = textward.load_data("sst2", "train"), tempfile.TemporaryDirectory()
    folder, prose = Path(scratch.name), " ".join(data.texts)

    def rows_file(count):
        numbered = enumerate(islice(cycle(zip(data.texts, data.labels, strict=True)), count))
        return write_rows(folder / f"{count}.csv", ((f"{t} {n}", it) for n, (t, it) in numbered))

    def cuts(length, count):
        return [prose[at * 100 : at * 100 + length] for at in range(count)]

    def train(source, steps):
        spec = {
            "data": str(source),
            "model": {"kind": "conv", "max_length": LONG},
            "threat": {"table": "keyboard_one", "delta": 3},
            "training": {"steps": steps, "evaluations": 1},
            "defenses": [{"kind": "exact", "ramp": 0.0}],
        }
        return textward.train(spec, folder / "trained", track=False, force=True).model

    def on_rows(count):
        return partial(train, rows_file(count), count // 64 + 1)

    def on_length(length):
        rows = zip(cuts(length, 640), cycle("01"))
        return partial(train, write_rows(folder / f"long{length}.csv", rows), 40)

    grow("rows, an epoch of exact training", on_rows, 10_000)
    grow("length, exact training", on_length, SHORT)

    def on_texts(method, threat, count, hidden, length):
        settings = ConvSettings(max_length=LONG, hidden=hidden)
        model = build_model(settings, data.label_names, data.texts, threat, seed=0)
        with torch.no_grad():
            model.layers[-1].bias[0] = 100  # no witness, so the work is not cut short
        texts = Dataset.of(cuts(length, count), data.label_names[:1] * count)
        options = {"methods": [method], "max_queries": 150, "track": False}
        return partial(textward.audit, model, texts, threat, **options)

    for method, threat, count, hidden in [
        ("exact", TYPOS, 2000, ()),
        ("exact", SLIPS, 40, ()),
        ("ibp", TYPOS, 1000, ()),
        ("linear", TYPOS, 200, (100,)),
        ("hotflip", TYPOS, 1000, ()),
        ("greedy", TYPOS, 40, ()),
        ("enumerate", TYPOS, 100, ()),
    ]:
        job = partial(on_texts, method, threat, count, hidden)
        grow(f"length, {method} under {threat.name}", job, SHORT)

    model = train(rows_file(7000), 500)

    def on_file(count):
        options = {"out": folder / "audit", "track": False, "force": True}
        return partial(textward.audit, model, rows_file(count), TYPOS, **options)

    grow("rows, an audit from file to report", on_file, 100_000, most_memory=1.1, rounds=1)


if __name__ == "__main__":
    main()
