"""What the Python peers of the search benchmark share: its workloads, and the way up a ladder of settings."""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

K = 10
TARGET_RECALL = 0.95
# A curve without a filter goes on to this recall, for the plot.
HIGH_RECALL = 0.99
# A setting is passed over if so many queries show less recall than this.
GLANCE_QUERIES, GLANCE_RECALL = 50, 0.88

Setting = dict[str, int]
# A client returns the ids that it finds for a vector under a filter, which may be empty.
Client = Callable[[NDArray[np.float32], str, Setting], Callable[[], list[int]]]


@dataclass(eq=False)
class Workload:
    """The first queries of a set, under one filter. `$2` in it stands for the region of each."""

    name: str
    filter: str
    regions: list[int]
    truth: list[list[int]]


def workloads(work: Path) -> list[Workload]:
    return [Workload(**entry) for entry in json.loads((work / "workloads.json").read_text())]


def once(record: Path, build: Callable[[], object]) -> float:
    """Returns the seconds that a build takes, or took in the run that left the record."""
    if not record.exists():
        start = time.perf_counter()
        build()
        record.write_text(str(time.perf_counter() - start))
    return float(record.read_text())


def run(
    client: Client, queries: NDArray[np.float32], workload: Workload, setting: Setting
) -> tuple[float, list[float]]:
    """Returns the recall and each query's seconds. What the client returns is read after the clock has stopped."""
    found, times = 0, []
    for vector, region, expected in zip(queries, workload.regions, workload.truth, strict=False):
        condition = workload.filter.replace("$2", str(region))
        start = time.perf_counter()
        result = client(vector, condition, setting)
        times.append(time.perf_counter() - start)
        found += len(set(result()) & set(expected))
    return found / (K * len(times)), times


def climb(
    client: Client, queries: NDArray[np.float32], workload: Workload, ladder: list[Setting]
) -> Iterator[dict[str, Any]]:
    """Measures ever costlier settings until one has enough recall. A first pass warms the caches."""
    is_warm = False
    for setting in ladder:
        if setting is not ladder[-1] and run(client, queries[:GLANCE_QUERIES], workload, setting)[0] < GLANCE_RECALL:
            continue
        if not is_warm:
            run(client, queries, workload, setting)
        is_warm, (recall, times) = True, run(client, queries, workload, setting)
        yield {
            "workload": workload.name,
            "setting": ", ".join(f"{key} = {value}" for key, value in setting.items()),
            "recall": recall,
            "median": statistics.median(times),
            "mean": statistics.mean(times),
        }
        if recall >= (TARGET_RECALL if workload.filter else HIGH_RECALL):
            return
