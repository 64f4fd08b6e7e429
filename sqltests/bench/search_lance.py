"""The Lance side of the search benchmark.

search_lance.py prepare SET METRIC WORK ROWS  writes the table, the queries and their true neighbours
search_lance.py measure SET METRIC WORK BUT   measures LanceDB's indexes but some, and prints a JSON list
"""

import dataclasses
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import lancedb
import numpy as np
import pyarrow as pa
from lancedb import index
from numpy.typing import NDArray
from search_common import Client, K, Setting, Workload, climb, once, workloads

REGIONS = 20
FILTERED_QUERIES = 200
BUCKETS = 1000

Vectors = NDArray[np.float32]


def distances(queries: Vectors, vectors: Vectors, metric: str) -> NDArray[np.float64]:
    """Orders each query's rows as the metric does. It computes in float64, a part at a time."""
    parts = []
    for part in np.array_split(vectors, len(vectors) // 20_000 + 1):
        wide = part.astype(np.float64)
        squares, products = (wide * wide).sum(axis=1), queries.astype(np.float64) @ wide.T
        parts.append(squares - 2 * products if metric == "l2" else -products / np.sqrt(squares))
    return np.concatenate(parts, axis=1)


def regions_of(vectors: Vectors, metric: str) -> NDArray[np.int32]:
    """Cuts the space into a few regions, by k-means on a sample."""
    sample = vectors[:20_000]
    centres = sample[:REGIONS]
    for _ in range(10):
        nearest = distances(sample, centres, metric).argmin(axis=1)
        centres = np.stack([sample[nearest == region].mean(axis=0) for region in np.unique(nearest)])
    parts = np.array_split(vectors, len(vectors) // 20_000 + 1)
    return np.concatenate([distances(part, centres, metric).argmin(axis=1) for part in parts]).astype(np.int32)


def prepare(source: Path, metric: str, work: Path, rows: int) -> None:
    vectors, queries = np.load(source / "vectors.npy")[: rows or None], np.load(source / "queries.npy")
    buckets = np.random.default_rng(2).integers(BUCKETS, size=len(vectors), dtype=np.int32)
    regions = regions_of(vectors, metric)
    columns = {
        "id": np.arange(len(vectors), dtype=np.int64),
        "title": [f"item number {i}" for i in range(len(vectors))],
        "bucket": buckets,
        "region": regions,
        "embedding": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
    }
    lancedb.connect(work / "lake").create_table("items", pa.table(columns))
    queries.tofile(work / "queries")

    keeps: dict[Workload, Callable[[int], Any]] = {
        Workload("no filter", "", [], []): lambda _: True,
        Workload("50%", "bucket < 500", [], []): lambda _: buckets < 500,
        Workload("1%", "bucket < 10", [], []): lambda _: buckets < 10,
        Workload("0.1%", "bucket < 1", [], []): lambda _: buckets < 1,
        Workload("other regions", "region <> $2", [], []): lambda own: regions != own,
    }
    for first in range(0, len(queries), 100):
        for row in distances(queries[first : first + 100], vectors, metric):
            own = int(regions[row.argmin()])
            for workload, keep in keeps.items():
                if not workload.filter or len(workload.truth) < FILTERED_QUERIES:
                    workload.regions.append(own)
                    workload.truth.append(np.argpartition(np.where(keep(own), row, np.inf), K)[:K].tolist())
    (work / "workloads.json").write_text(json.dumps([dataclasses.asdict(workload) for workload in keeps]))


def clients(table: Any, metric: str) -> dict[str, Client]:
    """LanceDB's own API, and pylance's thinner one over the same index."""
    columns, dataset = ["id", "title", "_distance"], table.to_lance()

    def through_lancedb(vector: Vectors, condition: str, setting: Setting) -> Any:
        query = table.search(vector).distance_type(metric).select(columns).limit(K)
        for name, value in setting.items():
            query = getattr(query, name)(value)
        return (query.where(condition) if condition else query).to_arrow()["id"].to_pylist

    def through_pylance(vector: Vectors, condition: str, setting: Setting) -> Any:
        nearest = {"column": "embedding", "q": vector, "k": K, "metric": metric, **setting}
        return dataset.to_table(columns=columns, nearest=nearest, filter=condition or None, prefilter=True)[
            "id"
        ].to_pylist

    return {"lancedb": through_lancedb, "pylance": through_pylance}


def indexed(work: Path, config: Any) -> tuple[Any, float]:
    """Returns a copy of the table with a vector index and scalar ones, and the seconds that the first took."""
    copy = work / type(config).__name__
    if not copy.exists():
        shutil.copytree(work / "lake", copy, copy_function=os.link)
    table = lancedb.connect(copy).open_table("items")
    table.create_index("bucket", config=index.BTree())
    table.create_index("region", config=index.Bitmap())
    return table, once(copy / "seconds", lambda: table.create_index("embedding", config=config))


def measure(source: Path, metric: str, work: Path, without: list[str]) -> Iterator[dict[str, Any]]:
    queries = np.load(source / "queries.npy")
    lists = int(np.sqrt(lancedb.connect(work / "lake").open_table("items").count_rows()))
    probes = sorted({min(round(3 * 1.25**step), lists) for step in range(30)})
    graph = [{"ef": ef} for ef in (10, 15, 20)] + [
        {"ef": round(24 * 1.3**step), "refine_factor": 2} for step in range(16)
    ]
    ladders: list[tuple[Any, list[Setting]]] = [
        (index.HnswSq(distance_type=metric), graph),
        (index.IvfSq(distance_type=metric, num_partitions=lists), [{"nprobes": n} for n in probes]),
        (index.IvfRq(distance_type=metric, num_partitions=lists), [{"nprobes": n, "refine_factor": 5} for n in probes]),
    ]
    if queries.shape[1] % 8:
        ladders.pop()  # Lance has no IVF_RQ for such a dimension
    for config, ladder in ladders:
        if type(config).__name__ in without:
            continue
        table, build = indexed(work, config)
        for name, client in clients(table, metric).items():
            # pylance is the faster way in, so only it takes the filters.
            for workload in workloads(work)[: None if name == "pylance" else 1]:
                for point in climb(client, queries, workload, ladder):
                    yield point | {
                        "system": "LanceDB",
                        "name": f"LanceDB {type(config).__name__}, by {name}",
                        "build": build,
                    }


if __name__ == "__main__":
    arguments = Path(sys.argv[2]), sys.argv[3], Path(sys.argv[4])
    if sys.argv[1] == "prepare":
        prepare(*arguments, int(sys.argv[5]))
    else:
        print(json.dumps(list(measure(*arguments, sys.argv[5].split(",")))))
