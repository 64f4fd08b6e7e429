"""The Python side of the Fashion-MNIST benchmark.

fashion.py prepare DATASET WORK  writes the table, the queries and their true neighbours
fashion.py lancedb WORK          measures LanceDB's indexes, and prints a JSON list
"""

import gzip
import json
import shutil
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import lancedb
import numpy as np
import pyarrow as pa
from lancedb import index
from numpy.typing import NDArray

DIMENSION = 784
QUERIES = 1000
K = 10
TARGET_RECALL = 0.95
TIMED_PASSES = 3
CLASSES = ["t-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle-boot"]

Setting = dict[str, int]


def read_idx(path: Path, header: int) -> NDArray[np.uint8]:
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)


def prepare(dataset: Path, work: Path) -> None:
    def images(name: str) -> NDArray[np.float32]:
        pixels = read_idx(dataset / f"{name}-images-idx3-ubyte.gz", 16)
        return pixels.reshape(-1, DIMENSION).astype(np.float32)

    vectors, queries = images("train"), images("t10k")[:QUERIES]
    labels = read_idx(dataset / "train-labels-idx1-ubyte.gz", 8)
    rows = {
        "id": np.arange(len(vectors), dtype=np.int64),
        "title": [f"{CLASSES[label]} number {i}" for i, label in enumerate(labels)],
        "embedding": pa.FixedSizeListArray.from_arrays(vectors.ravel(), DIMENSION),
    }
    lancedb.connect(work / "lake").create_table("items", pa.table(rows))
    shutil.copytree(work / "lake", work / "lancedb")
    # Pixels are integers, so float64 gives these distances exactly.
    wide = vectors.astype(np.float64)
    distances = (wide * wide).sum(axis=1) - 2 * queries.astype(np.float64) @ wide.T
    np.argpartition(distances, K)[:, :K].astype(np.int64).tofile(work / "truth")
    queries.tofile(work / "queries")


def run_queries(table: Any, work: Path, setting: Setting) -> tuple[float, list[float]]:
    """Returns the recall and each query's time in seconds."""
    queries = np.fromfile(work / "queries", np.float32).reshape(-1, DIMENSION)
    truth = np.fromfile(work / "truth", np.int64).reshape(-1, K)
    found, times = 0, []
    for vector, expected in zip(queries, truth, strict=True):
        start = time.perf_counter()
        query = table.search(vector).select(["id", "title", "_distance"]).limit(K)
        for name, value in setting.items():
            query = getattr(query, name)(value)
        result = query.to_arrow()
        times.append(time.perf_counter() - start)
        found += len(set(result["id"].to_pylist()) & set(expected.tolist()))
    return found / truth.size, times


def measure(table: Any, work: Path, config: Any, ladders: list[list[Setting]]) -> dict[str, Any]:
    """Builds an index, climbs each ladder to its first setting with enough recall, and keeps the fastest."""
    start = time.perf_counter()
    table.create_index("embedding", config=config, replace=True)
    build = time.perf_counter() - start
    results = []
    for ladder in ladders:
        for setting in ladder:
            recall, _ = run_queries(table, work, setting)
            if recall >= TARGET_RECALL:
                times = [t for _ in range(TIMED_PASSES) for t in run_queries(table, work, setting)[1]]
                results.append((statistics.median(times), recall, str(setting)))
                break
    median, recall, chosen = min(results)
    return {
        "name": f"LanceDB {type(config).__name__}",
        "setting": chosen,
        "recall": recall,
        "median": median,
        "build": build,
    }


def measure_lancedb(work: Path) -> None:
    table = lancedb.connect(work / "lancedb").open_table("items")
    probes = [1, 2, 3, 4, 5, 6, 8, 12, 16, 32]
    plain = [[{"nprobes": n} for n in probes]]
    refined = [[{"nprobes": n, "refine_factor": factor} for n in probes[3:]] for factor in (3, 6)]
    graph = [[{"ef": ef} for ef in (10, 12, 15, 20, 30, 50, 100)]]
    lists = 256
    candidates = [
        (index.HnswSq(), graph),
        (index.IvfFlat(num_partitions=lists), plain),
        (index.IvfSq(num_partitions=lists), plain),
        (index.IvfRq(num_partitions=lists), plain + refined),
        (index.IvfPq(num_partitions=lists), refined),
    ]
    print(json.dumps([measure(table, work, config, ladders) for config, ladders in candidates]))


if __name__ == "__main__":
    if sys.argv[1] == "prepare":
        prepare(Path(sys.argv[2]), Path(sys.argv[3]))
    else:
        measure_lancedb(Path(sys.argv[2]))
