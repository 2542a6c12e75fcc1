"""Whether an audit keeps to --time, how near its forecast is, and how busy it keeps a service.

Usage: python benchmarks/cost.py [conv] [transformer] [service]   (needs SST-2; about ten minutes)
"""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import textward
from against_textattack import MODEL
from measure import report

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from services import Service

SECONDS = 45
UNITS = {"seconds": 1, "minutes": 60, "hours": 3600}
DELAY, BATCH, CONCURRENCY = 0.05, 16, 4


def timed_audit(model, out, *flags):
    """The seconds of the whole command, and what it said."""
    command = [sys.executable, "-m", "textward", "audit", model, "--data", "sst2", "--out", out]
    command += ["--threat", "keyboard_one", "--delta", 2, "--force", "--no-track", *flags]
    began = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
    return time.perf_counter() - began, done.stderr


def measure(name, model, out, timed, forecast):
    seconds, _ = timed_audit(model, out, "--time", SECONDS, *timed)
    report(
        f"{name}, distance from --time {SECONDS}s ({seconds:.0f} s)",
        abs(seconds / SECONDS - 1),
        at_most=0.2,
    )
    seconds, said = timed_audit(model, out, *forecast)
    amount, unit = re.search(r"will take about ([\d.]+) (\w+)", said).groups()
    told = float(amount) * UNITS[unit]
    factor = max(told / seconds, seconds / told)
    report(
        f"{name}, first forecast ({told:.0f} s) against the time ({seconds:.0f} s)",
        factor,
        at_most=2,
    )


def conv(folder):
    spec = {
        "data": "sst2",
        "model": {"kind": "conv"},
        "threat": {"table": "keyboard_one", "delta": 0},
    }
    spec |= {"training": {"steps": 300, "evaluations": 1}, "defenses": ["none"]}
    textward.train(spec, folder / "conv", track=False)
    slow = ["--method", "enumerate", "--max-queries", 30_000]  # the cascade would take a second
    measure("conv", folder / "conv/model", folder / "audit", slow, slow)


def transformer(folder):
    measure("DistilBERT", MODEL, folder / "audit", [], ["--limit", 100, "--max-queries", 60])


def service(folder):
    train = textward.load_data("sst2", "train")
    pipeline = make_pipeline(CountVectorizer(), LogisticRegression(max_iter=500))
    pipeline.fit(train.texts, train.labels)
    with closing(Service(pipeline.predict_proba, pipeline.classes_)) as server:
        server.delay = DELAY
        keys = {"batch_size": BATCH, "concurrency": CONCURRENCY}
        described = server.described(folder / "service.yaml", **keys)
        server.asked.clear()
        timed_audit(described, folder / "audit", "--limit", 100, "--max-queries", 500)
        rate = len(server.asked) / (server.times[-1] - server.times[0] + DELAY)
        report(
            "service, texts a second / the most allowed",
            rate * DELAY / BATCH / CONCURRENCY,
            at_least=0.8,
        )
        measure("service", described, folder / "audit", [], ["--limit", 400, "--max-queries", 500])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (service, conv, transformer):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(Path(scratch))
