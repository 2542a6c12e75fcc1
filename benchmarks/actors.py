"""Enumeration on two Ray actors against one, when a single text holds most of the work.

Usage: python benchmarks/actors.py   (takes about a minute)
"""

import os
from functools import partial

import torch

from measure import begin, race, report
from textward import Threat, load_data
from textward.base.progress import SILENT
from textward.cluster.actors import actor_pool
from textward.methods.base import Case
from textward.methods.context import Context
from textward.models.building import build_model
from textward.models.symbolic.conv import ConvSettings
from textward.spec.schema import AuditSpec
from textward.verifiers.enumeration import Enumeration


def main() -> None:
    begin()
    data, threat = load_data("sample"), Threat("keyboard_one", 3)
    model = build_model(ConvSettings(), data.label_names, data.texts, threat, seed=0)
    with torch.no_grad():
        model.layers[-1].bias[0] = 100  # no witness, so every member is scored
    texts = [" ".join(data.texts[:5])[:125], *(text[:25] for text in data.texts[:40])]
    sizes = [threat.space(text).count() for text in texts]
    print(f"{sum(sizes):,} members, {sizes[0] / sum(sizes):.0%} of them from one text")
    context, cases = Context(model, threat, AuditSpec()), [Case(text, 0, 10**9) for text in texts]

    def enumerate_on(executor):
        findings = Enumeration(context).run(cases, executor, SILENT)
        assert all(finding.safe_up_to == threat.delta for finding in findings)

    os.environ["RAY_OVERRIDE_RESOURCES"] = '{"CPU": 3}'  # both pools stand by, to take turns
    with actor_pool(1) as one, actor_pool(2) as two:
        pools = {"1 actor(s)": one, "2 actor(s)": two}
        for pool in pools.values():
            pool.share(context)
        times = race({name: partial(enumerate_on, it) for name, it in pools.items()}, rounds=15)
    report("one actor / two actors", times["1 actor(s)"] / times["2 actor(s)"], at_least=1.7)


if __name__ == "__main__":
    main()
