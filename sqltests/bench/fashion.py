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
from collections.abc import Callable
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
# A setting that misses the target by this much on the first few queries gets no full pass.
SCREEN_QUERIES = 200
SCREEN_MARGIN = 0.02
CLASSES = ["t-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle-boot"]

Setting = dict[str, int]
Client = Callable[[NDArray[np.float32], Setting], Any]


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


def clients(table: Any) -> dict[str, Client]:
    """LanceDB's own API, and pylance's thinner one over the same index."""
    columns, dataset = ["id", "title", "_distance"], table.to_lance()

    def through_lancedb(vector: NDArray[np.float32], setting: Setting) -> Any:
        query = table.search(vector).select(columns).limit(K)
        for name, value in setting.items():
            query = getattr(query, name)(value)
        return query.to_arrow()

    def through_pylance(vector: NDArray[np.float32], setting: Setting) -> Any:
        return dataset.to_table(columns=columns, nearest={"column": "embedding", "q": vector, "k": K, **setting})

    return {"lancedb": through_lancedb, "pylance": through_pylance}


def run_queries(client: Client, work: Path, setting: Setting, count: int = QUERIES) -> tuple[float, float]:
    """Returns the recall and the median time in seconds."""
    queries = np.fromfile(work / "queries", np.float32).reshape(-1, DIMENSION)[:count]
    truth = np.fromfile(work / "truth", np.int64).reshape(-1, K)[:count]
    found, times = 0, []
    for vector, expected in zip(queries, truth, strict=True):
        start = time.perf_counter()
        result = client(vector, setting)
        times.append(time.perf_counter() - start)
        found += len(set(result["id"].to_pylist()) & set(expected.tolist()))
    return found / truth.size, statistics.median(times)


def reaches_target(client: Client, work: Path, setting: Setting) -> bool:
    """Also warms the client's caches."""
    return (
        run_queries(client, work, setting, SCREEN_QUERIES)[0] >= TARGET_RECALL - SCREEN_MARGIN
        and run_queries(client, work, setting)[0] >= TARGET_RECALL
    )


def measure(table: Any, work: Path, config: Any, ladder: list[Setting]) -> list[dict[str, Any]]:
    """Builds an index, and times each client at the first setting of the ladder with enough recall."""
    start = time.perf_counter()
    table.create_index("embedding", config=config, replace=True)
    build = time.perf_counter() - start
    results = []
    for name, client in clients(table).items():
        setting = next(s for s in ladder if reaches_target(client, work, s))
        recall, median = run_queries(client, work, setting)
        results.append(
            {
                "name": f"LanceDB {type(config).__name__}, by {name}",
                "setting": ", ".join(f"{key} = {value}" for key, value in setting.items()),
                "recall": recall,
                "median": median,
                "build": build,
            }
        )
    return results


def measure_lancedb(work: Path) -> None:
    table = lancedb.connect(work / "lancedb").open_table("items")
    probes, lists = [3, 4, 5, 6, 8, 12, 16, 32], 256
    candidates = [
        (index.HnswSq(), [{"ef": ef} for ef in (10, 12, 15, 20, 30, 50, 100)]),
        (index.IvfFlat(num_partitions=lists), [{"nprobes": n} for n in probes]),
        (index.IvfSq(num_partitions=lists), [{"nprobes": n} for n in probes]),
        (index.IvfRq(num_partitions=lists), [{"nprobes": n, "refine_factor": 3} for n in probes]),
    ]
    print(json.dumps([result for config, ladder in candidates for result in measure(table, work, config, ladder)]))


if __name__ == "__main__":
    if sys.argv[1] == "prepare":
        prepare(Path(sys.argv[2]), Path(sys.argv[3]))
    else:
        measure_lancedb(Path(sys.argv[2]))
