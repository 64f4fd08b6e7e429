"""events.py LAKE ROWS writes the tables of the slow-client benchmark, with pylance's defaults."""

import sys
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

KINDS = 1000
BATCH_ROWS = 500_000


def events(first: int, end: int) -> pa.RecordBatch:
    random = np.random.default_rng(first)
    rows = end - first
    ticket = pa.array(random.integers(0, 2**62, rows)).cast(pa.string())
    return pa.record_batch(
        {
            "id": np.arange(first, end),
            "kind": random.integers(0, KINDS, rows, dtype=np.int32),
            "amount": random.random(rows),
            "note": pc.binary_join_element_wise("recorded under ticket", ticket, " "),
        }
    )


def main(lake: Path, rows: int) -> None:
    batches = (events(first, min(first + BATCH_ROWS, rows)) for first in range(0, rows, BATCH_ROWS))
    lance.write_dataset(pa.RecordBatchReader.from_batches(events(0, 1).schema, batches), lake / "events.lance")
    kinds = pa.table({"kind": np.arange(KINDS, dtype=np.int32), "name": [f"kind {kind}" for kind in range(KINDS)]})
    lance.write_dataset(kinds, lake / "kinds.lance")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
