"""Usage: load.py write FILE ROWS makes a Parquet file; load.py time FILE TABLE loads it with pylance and prints the seconds."""

import sys
import time

import lance
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

DIMENSIONS = 128
GROUP_ROWS = 250_000


def write(path: str, rows: int) -> None:
    floats = np.random.default_rng(1).random(GROUP_ROWS * DIMENSIONS, dtype=np.float32)
    vectors = pa.FixedSizeListArray.from_arrays(floats, DIMENSIONS)
    schema = pa.schema({"id": pa.int64(), "title": pa.string(), "embedding": vectors.type})
    with pq.ParquetWriter(path, schema) as writer:
        for first in range(0, rows, GROUP_ROWS):
            ids = pa.array(np.arange(first, first + GROUP_ROWS))
            writer.write_table(pa.table([ids, ids.cast(pa.string()), vectors], schema=schema))


def load(path: str, table: str) -> None:
    start = time.perf_counter()
    lance.write_dataset(ds.dataset(path), table)
    print(time.perf_counter() - start)


if sys.argv[1] == "write":
    write(sys.argv[2], int(sys.argv[3]))
else:
    load(sys.argv[2], sys.argv[3])
