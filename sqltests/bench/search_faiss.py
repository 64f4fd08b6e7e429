"""search_faiss.py SET METRIC WORK BUT measures a BLAS pass and, unless BUT names it, FAISS. It prints a JSON list."""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray
from search_common import K, Setting, climb, once, workloads

PASSES = 100


def measure(source: Path, metric: str, work: Path, without: list[str]) -> Iterator[dict[str, Any]]:
    vectors, queries = np.load(source / "vectors.npy"), np.load(source / "queries.npy")
    unfiltered = workloads(work)[0]
    times = []
    for query in queries[:PASSES]:
        start = time.perf_counter()
        vectors @ query
        times.append(time.perf_counter() - start)
    yield {"system": "BLAS", "name": "BLAS", "workload": unfiltered.name, "recall": 1, "median": np.median(times)}
    if "FAISS" in without:
        return

    if metric == "cosine":
        faiss.normalize_L2(vectors)
        faiss.normalize_L2(queries)
    graph = faiss.IndexHNSWFlat(vectors.shape[1], 16)
    graph.hnsw.efConstruction = 64
    build, saved = once(work / "faiss.seconds", lambda: graph.add(vectors)), work / "faiss.index"
    if graph.ntotal:
        faiss.write_index(graph, str(saved))
    else:
        graph = faiss.read_index(str(saved))
    faiss.omp_set_num_threads(1)

    def client(vector: NDArray[np.float32], _: str, setting: Setting) -> Any:
        graph.hnsw.efSearch = setting["efSearch"]
        return graph.search(vector[None], K)[1][0].tolist

    ladder = [{"efSearch": round(10 * 1.25**step)} for step in range(24)]
    for point in climb(client, queries, unfiltered, ladder):
        yield point | {"system": "FAISS", "name": "FAISS HNSW", "build": build}


if __name__ == "__main__":
    print(json.dumps(list(measure(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]), sys.argv[4].split(",")))))
