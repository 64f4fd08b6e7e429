"""Writes a Delta table with deltalake and an Iceberg table with pyiceberg. Each keeps the ids 1 and 3, and a file that it no longer has.

Usage: write_tables.py LAKE
"""

import sys
import tempfile

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog


def main() -> None:
    lake = sys.argv[1]
    rows = pa.table({"id": [1, 2, 3], "part": ["a", "a", "b"]})
    write_deltalake(f"{lake}/log", rows, partition_by=["part"])
    DeltaTable(f"{lake}/log").delete("id = 2")
    with tempfile.TemporaryDirectory() as folder:
        catalog = SqlCatalog("own", uri=f"sqlite:///{folder}/catalog.db")
        catalog.create_namespace("space")
        table = catalog.create_table("space.berg", rows.schema, location=f"file://{lake}/berg")
        table.append(rows)
        table.delete("id = 2")


main()
