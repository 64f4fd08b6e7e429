"""Usage: formats_tables.py LAKE FILES ROWS writes the same rows in three formats, and prints how long each writer takes to read them."""

import sys
import timeit
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.memory import InMemoryCatalog

lake, files, rows = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
ids = pa.array(range(files * rows))
table = pa.table({"id": ids, "amount": pc.sqrt(ids), "note": ids.cast(pa.string()), "part": pc.divide(ids, rows)})
pq.write_to_dataset(table, f"{lake}/parquet", partition_cols=["part"], max_partitions=files)
write_deltalake(f"{lake}/delta", table, partition_by=["part"])
catalog = InMemoryCatalog("bench", warehouse=f"file://{lake}")
catalog.create_namespace("db")
iceberg = catalog.create_table("db.t", table.schema, f"file://{lake}/iceberg")
with iceberg.update_spec() as update:
    update.add_identity("part")
iceberg.append(table)

readers: list[Callable[[], object]] = [
    lambda: pq.read_table(f"{lake}/parquet"),
    lambda: DeltaTable(f"{lake}/delta").to_pyarrow_table(engine="datafusion"),
    lambda: catalog.load_table("db.t").scan().to_arrow(),
]
print(*(min(timeit.repeat(read, number=1, repeat=2)) for read in readers))
