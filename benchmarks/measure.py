"""What the benchmarks share: one thread, interleaved timing, and the plain baseline."""

import math
import os
import platform
import statistics
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits
from torch.nn import functional

from textward.models.symbolic.conv import ConvModel


def begin() -> None:
    torch.set_num_threads(1)
    threadpool_limits(1)
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    print(f"{names[0] if names else platform.processor()}, {os.cpu_count()} cores, one thread")


def race(contenders: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Median seconds, warm. Taking turns spreads the machine's noise over all contenders."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, work in contenders.items():
            began = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - began)
    medians = {name: statistics.median(taken[1:]) for name, taken in times.items()}
    for name, seconds in medians.items():
        print(f"  {name}: {seconds:.3f} s")
    return medians


def timed(*methods: tuple[object, str]) -> Counter[str]:
    """Wrap each (owner, name), and return their CPU seconds by name, which grow as they run."""
    spent: Counter[str] = Counter()

    def counting(work: Callable[..., object], name: str) -> Callable[..., object]:
        def counted(*arguments: object, **options: object) -> object:
            began = time.process_time()
            try:
                return work(*arguments, **options)
            finally:
                spent[name] += time.process_time() - began

        return counted

    for owner, name in methods:
        setattr(owner, name, counting(getattr(owner, name), name))
    return spent


def report(name: str, ratio: float, at_least: float = 0, at_most: float = math.inf) -> None:
    target = f"at least {at_least:,g}" if at_least else f"at most {at_most:g}"
    verdict = f"{target}, {'met' if at_least <= ratio <= at_most else 'MISSED'}"
    print(f"{name}: {ratio:,.2f} (target: {verdict if at_least or at_most < math.inf else 'none'})")


def conv1d_forward(model: ConvModel, texts: Sequence[str], size: int = 64) -> Callable[[], object]:
    """The model as the paper ran it, at its best: float32, encoded ahead, sorted by length."""
    width, limit = model.settings.width, model.settings.max_length
    encoded = sorted((model.vocabulary.ids(text)[:limit] for text in texts), key=len)
    batches = []
    for first in range(0, len(encoded), size):
        rows = [torch.tensor(ids) for ids in encoded[first : first + size]]
        ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
        lengths = torch.tensor([len(row) for row in rows])[:, None]
        shares = (torch.arange(ids.shape[1]) < lengths) / lengths
        batches.append((functional.pad(ids, ((width - 1) // 2, width // 2)), shares[:, :, None]))
    kernel = model.kernel.detach().permute(2, 0, 1).contiguous()

    @torch.no_grad()
    def forward() -> list[torch.Tensor]:
        logits = []
        for ids, shares in batches:
            embedded = functional.embedding(ids, model.embedding).transpose(1, 2)
            windows = functional.conv1d(embedded, kernel, model.bias).relu()
            logits.append(model.head((windows @ shares)[:, :, 0]))
        return logits

    return forward
