"""Our attacks beside TextAttack's: one model, sample, set of synonyms and sentence encoder.

Usage: python benchmarks/against_textattack.py [ATTACK...]   (all take about half an hour)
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

import regex

from measure import begin, report
from textward import Threat, load_data, load_model
from textward.attacks.english import is_stop_word
from textward.evaluation.audit import run_audit
from textward.methods.context import Context
from textward.methods.registry import method_named
from textward.models.pretrained import model_folder
from textward.spec.schema import AuditSpec
from textward.threats.words import WORD

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
# For each attack: δ, then each run's texts, whether TextAttack keeps its stock wrapper (which pads
# every query to 512 tokens), the speed-up that we aim for, and the points that we may trail.
RUNS = {
    "greedy": (3, [(30, False, 1.5, 0), (2, True, 5, 0)]),
    **dict.fromkeys(
        ("deepwordbug", "pwws", "textbugger", "textfooler"), (100, [(100, False, 1.5, 3)])
    ),
}


def their_python():
    home = Path(sys.prefix, "textattack")
    if not (home / "installed").exists():
        venv.create(home, with_pip=True)
        needs = Path(__file__).with_name("textattack-requirements.txt")
        subprocess.run([home / "bin" / "pip", "install", "--quiet", "-r", needs], check=True)
        (home / "installed").touch()
    return home / "bin" / "python"


def candidates(name, context, words):
    if name == "greedy":
        return context.threat.table
    attack = method_named(name)(context)
    find = attack.candidates if name == "textfooler" else attack.synonyms
    return {word: find(word) for word in words}


def theirs(name, context, data, stock):
    words = {
        it for text in data.texts for it in [*WORD.findall(text), *regex.findall(r"\w+", text)]
    }
    job = {
        "attack": name,
        "model": str(model_folder(MODEL)),
        "encoder": str(model_folder(context.limits.encoder)),
        "rows": list(zip(data.texts, data.label_ids(context.model.labels).tolist(), strict=True)),
        "table": candidates(name, context, words),
        "stop_words": list(filter(is_stop_word, words)),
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


def ours(name, context, data):
    """The whole audit: the clean pass, the search and the replay."""
    began = time.process_time()
    found = run_audit(context, data).methods[name]
    seconds = time.process_time() - began
    return {"seconds": seconds, "success": found.success_rate, "queries": found.queries}


def show(name, figures):
    line = "  {}: {seconds:.1f} s, {queries:,} queries, {success:.1%} success"
    print(line.format(name, **figures), flush=True)
    return figures


def main():
    begin()
    model, whole = load_model(MODEL), load_data("sst2", "validation")
    for name in sys.argv[1:] or RUNS:
        delta, runs = RUNS[name]
        context = Context(model, Threat("synonyms_counterfitted", delta), AuditSpec(methods=[name]))
        ours(name, context, whole.sample(1, 1))
        for count, stock, speed, slack in runs:
            data, title = whole.sample(count, 0), f"{name}{', stock wrapper' * stock}"
            print(f"{title}, {count} texts", flush=True)
            other = show("TextAttack", theirs(name, context, data, stock))
            own = show("textward", ours(name, context, data))
            report(
                f"{title}: TextAttack's time / ours",
                other["seconds"] / own["seconds"],
                at_least=speed,
            )
            behind = max(other["success"] - own["success"], 0)
            report(f"{title}: points behind in success", 100 * behind, at_most=slack)


if __name__ == "__main__":
    main()
