"""How far the search beats random search with 16 trials at a time, beside Optuna on its own.

Usage: python benchmarks/search.py   (takes about a minute)

The function is Hartmann's in three dimensions. A trial's values are drawn when a slot is free, as
a sweep draws them, and its result comes in after a random time.
"""

import heapq
import statistics
from types import SimpleNamespace

import numpy as np
import optuna

from measure import report
from textward.base.progress import SILENT
from textward.evaluation.results import Accuracy
from textward.spec.loading import load_spec
from textward.training.plan import make_plan
from textward.training.scores import Score
from textward.tuning.studies import Studies
from textward_search_spaces import default_space

SLOTS, TRIALS, SEEDS = 16, 96, 20
KEYS = ("kappa_start", "kappa_end", "weight_decay")
HEIGHTS, BEST = np.array([1.0, 1.2, 3.0, 3.2]), 3.86278
WIDTHS = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
CENTRES = np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]])


def hartmann(values):
    """Scaled so that its maximum is 1."""
    point = np.array([values[key] for key in KEYS])
    return float(HEIGHTS @ np.exp(-(WIDTHS * (point - CENTRES / 1e4) ** 2).sum(1))) / BEST


def regret(searcher, seed):
    rng, running, now, best = np.random.default_rng(seed), [], 0.0, 0.0
    for number in range(TRIALS + SLOTS):
        if number >= SLOTS:
            now, _, trial, value = heapq.heappop(running)
            searcher.tell(trial, value)
            best = max(best, value)
        if number < TRIALS:
            trial, values = searcher.ask()
            heapq.heappush(running, (now + rng.uniform(0.5, 1.5), number, trial, hartmann(values)))
    return 1 - best


def ours(seed):
    spec = {"data": "sample", "model": {"kind": "conv"}, "threat": {"swap": True, "delta": 1}}
    spec |= {"defenses": [{"kind": "exact"} | {key: {"uniform": [0.0, 1.0]} for key in KEYS}]}
    spec |= {"search": {"trials": TRIALS}, "seed": seed}
    studies = Studies(make_plan(*load_spec(spec), default_space, SILENT))
    planned = iter(studies.trials())

    def ask():
        studies.ask(trial := next(planned))
        return trial, trial.values

    def tell(trial, value):
        trial.history, trial.ended = {1.0: Score(1, Accuracy(value, value, value), False)}, True
        studies.tell(trial)

    return SimpleNamespace(ask=ask, tell=tell)


def plain(sampler):
    study = optuna.create_study(direction="maximize", sampler=sampler)

    def ask():
        trial = study.ask()
        return trial, {key: trial.suggest_float(key, 0, 1) for key in KEYS}

    return SimpleNamespace(ask=ask, tell=study.tell)


def main():
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    searchers = {
        "random": lambda seed: plain(optuna.samplers.RandomSampler(seed)),
        "Optuna": lambda seed: plain(optuna.samplers.TPESampler(seed=seed)),
        "textward": ours,
    }
    means = {}
    for name, make in searchers.items():
        regrets = [regret(make(seed), seed) for seed in range(SEEDS)]
        means[name], error = statistics.fmean(regrets), statistics.stdev(regrets) / SEEDS**0.5
        print(f"  {name}: regret {means[name]:.3f} ± {error:.3f}")
    gains = {name: means["random"] - it for name, it in means.items()}
    report(
        "gain over random search / Optuna's own", gains["textward"] / gains["Optuna"], at_least=0.9
    )


if __name__ == "__main__":
    main()
