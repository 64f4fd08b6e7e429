"""to_lance.py FOLDER LAKE writes each Parquet file in FOLDER as a Lance table, with pylance's defaults."""

import sys
from pathlib import Path

import lance
import pyarrow as pa
import pyarrow.parquet as pq


def main(folder: Path, lake: Path) -> None:
    for path in sorted(folder.glob("*.parquet")):
        parquet = pq.ParquetFile(path)
        rows = pa.RecordBatchReader.from_batches(parquet.schema_arrow, parquet.iter_batches())
        lance.write_dataset(rows, lake / f"{path.stem}.lance")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
