"""Our `greedy` beside TextAttack's greedy search: one model, sample, table and budget.

Usage: python benchmarks/against_textattack.py   (takes about five minutes)
The first run installs TextAttack into an environment of its own, inside this one. Times are
CPU seconds.
"""

import json
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

from measure import begin, report
from textward import Threat, load_data, load_model
from textward.evaluation.audit import run_audit
from textward.methods.context import Context
from textward.models.pretrained import model_folder
from textward.spec.schema import AuditSpec

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TEXTS, STOCK_TEXTS = 30, 2  # the stock wrapper pads each query to 512 tokens


def their_python():
    home = Path(sys.prefix, "textattack")
    if not (home / "installed").exists():
        venv.create(home, with_pip=True)
        needs = Path(__file__).with_name("textattack-requirements.txt")
        subprocess.run([home / "bin" / "pip", "install", "--quiet", "-r", needs], check=True)
        (home / "installed").touch()
    return home / "bin" / "python"


def theirs(context, data, stock):
    job = {
        "model": str(model_folder(MODEL)),
        "rows": list(zip(data.texts, data.label_ids(context.model.labels).tolist(), strict=True)),
        "table": context.threat.table,
        "delta": context.threat.delta,
        "queries": context.limits.max_queries,
        "stock": stock,
    }
    with tempfile.TemporaryDirectory() as scratch:
        asked, answered = Path(scratch, "job.json"), Path(scratch, "result.json")
        asked.write_text(json.dumps(job))
        script = Path(__file__).with_name("textattack_side.py")
        subprocess.run([their_python(), script, asked, answered], check=True)
        return json.loads(answered.read_text())


def ours(context, data):
    """The whole audit: the clean pass, the search and the replay."""
    began = time.process_time()
    result = run_audit(context, data)
    seconds, queries = time.process_time() - began, sum(row.queries for row in result.rows)
    return {"seconds": seconds, "accuracy": result.accuracy.upper, "queries": queries}


def show(name, figures):
    print(
        "  {}: {seconds:.1f} s, {queries:,} queries, {accuracy:.1%} left".format(name, **figures),
        flush=True,
    )
    return figures


def main():
    begin()
    threat = Threat("synonyms_counterfitted", 3)
    context = Context(load_model(MODEL), threat, AuditSpec(methods=["greedy"]))
    whole = load_data("sst2", "validation")
    ours(context, whole.sample(1, 1))
    for count, stock, target in ((TEXTS, False, 1.5), (STOCK_TEXTS, True, 5)):
        data, wrapper = whole.sample(count, 0), "stock wrapper" if stock else "dynamic padding"
        print(f"{count} texts, {wrapper}")
        other = show("TextAttack", theirs(context, data, stock))
        own = show("textward", ours(context, data))
        report(f"TextAttack, {wrapper} / ours", other["seconds"] / own["seconds"], at_least=target)
        report("accuracy left, ours - theirs", own["accuracy"] - other["accuracy"], at_most=0)


if __name__ == "__main__":
    main()
