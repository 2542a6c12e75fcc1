"""How much of an attack on a transformer is spent inside neural models.

Usage: python benchmarks/attack_overhead.py   (takes about two minutes)
"""

import time

import torch
from sentence_transformers import SentenceTransformer

from against_textattack import MODEL
from measure import begin, report, timed
from textward import Threat, load_data, load_model
from textward.methods.base import Case
from textward.methods.context import Context
from textward.methods.registry import direct_attacks
from textward.models.transformer.runner import Runner
from textward.spec.schema import AuditSpec


def main():
    begin()
    inside = timed((Runner, "_run"), (torch.autograd, "grad"), (SentenceTransformer, "forward"))
    model, threat = load_model(MODEL), Threat("keyboard_all", 2)
    data = load_data("sst2", "validation").sample(8, 0)
    labels = model.scores(data.texts).argmax(1).tolist()
    cases = [Case(text, label, 60) for text, label in zip(data.texts, labels, strict=True)]
    for name, attack in direct_attacks().items():
        context = Context(model, threat, AuditSpec())
        attack(context).warm_up()
        inside.clear()
        began = time.process_time()
        attack(context).examine(cases)
        share = inside.total() / (time.process_time() - began)
        report(f"{name}, share inside", share, at_least=0.90)


if __name__ == "__main__":
    main()
