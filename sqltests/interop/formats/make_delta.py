"""Usage: make_delta.py LAKE makes Delta tables with deltalake."""

from typing import Any

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from record import Record, as_of
from samples import NEAREST, awkward, every_type, people, vectors


def write(name: str, *tables: Any, **options: Any) -> Record:
    record = Record(f"delta_{name}")
    for table in tables:
        write_deltalake(record.path, table, mode="append", **options)
    return record


def note_versions(record: Record, first: int = 0) -> None:
    latest = DeltaTable(record.path)
    record.table(latest.to_pyarrow_table(engine="datafusion"))
    for version in range(first, latest.version() + 1):
        record.table(DeltaTable(record.path, version=version).to_pyarrow_table(engine="datafusion"), as_of(version))


def types() -> None:
    rows = every_type()
    record = write("types", *(rows.slice(n, 1) for n in range(4)), rows.slice(0, 3))
    record.table(pa.concat_tables([rows, rows.slice(0, 3)]))
    record.reads(2, "small = 0")

    record = write("parsed_stats", rows.slice(0, 2), rows.slice(2), configuration=PARSED_STATS)
    DeltaTable(record.path).create_checkpoint()
    record.table(rows)


PARSED_STATS = {"delta.checkpoint.writeStatsAsJson": "false", "delta.checkpoint.writeStatsAsStruct": "true"}


def partitions() -> None:
    record = write("escaped", awkward(), partition_by=["part"])
    record.table(awkward())
    record.reads(1, "part = '%2F'")
    keys = ["flag", "small", "big", "single", "day", "local", "instant"]
    rows = every_type().select(["id", *keys])
    write("typed_partitions", rows, partition_by=keys).table(rows)
    rows = every_type().select(["id", "price"]).slice(1)
    write("decimal_partitions", rows, partition_by=["price"]).table(rows)
    rows = every_type().select(["id", "blob"]).slice(1, 1)
    write("binary_partitions", rows, partition_by=["blob"]).table(rows)


def history() -> None:
    record = write("history", people(1, 2, 3), people(4, 5), people(6), partition_by=["part"])
    DeltaTable(record.path).delete("id = 1")
    DeltaTable(record.path).update({"name": "'changed'"}, predicate="id = 2")
    merge = DeltaTable(record.path).merge(people(2, 7), "t.id = s.id", source_alias="s", target_alias="t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
    DeltaTable(record.path).create_checkpoint()
    DeltaTable(record.path).optimize.compact()
    write_deltalake(record.path, people(8).append_column("extra", [[1.5]]), mode="append", schema_mode="merge")
    write_deltalake(record.path, people(9), mode="overwrite", predicate="part = 'y'", schema_mode="merge")
    DeltaTable(record.path).restore(2)
    note_versions(record)
    record.ids([4, 5, 6], "changes('{t}', '0', '3')")
    record.ids([8], "changes('{t}', '5', '7')")
    record.refuses("0A000", "commit 6 (optimize)", "SELECT * FROM changes('{t}', '0', '6')")
    record.refuses("0A000", "commit 9 (restore)", "SELECT * FROM changes('{t}', '8')")
    record.refuses("42704", "the newest is 9", as_of(10))
    record.rows([{"cursor": "3"}], "SELECT cursor FROM commits('{t}') WHERE operation = 'delete'")
    record.ids(range(1, 6), "as_of('{t}', (SELECT committed_at FROM commits('{t}') WHERE cursor = '1'))")


def compacted() -> None:
    record = write("compacted", people(1, 2), people(3, 4), partition_by=["part"])
    DeltaTable(record.path).optimize.compact()
    write_deltalake(record.path, people(5), mode="append")
    record.ids([3, 5], "changes('{t}', '0') WHERE part = 'y'")
    record.ids([3, 4], "changes('{t}', '0', '2')")


def cleaned() -> None:
    record = write("cleaned", people(1), people(2), configuration={"delta.logRetentionDuration": "interval 0 days"})
    write_deltalake(record.path, people(3), mode="overwrite")
    DeltaTable(record.path).create_checkpoint()
    DeltaTable(record.path).cleanup_metadata()
    write_deltalake(record.path, people(4), mode="append")
    note_versions(record, first=2)
    record.refuses("42704", "the oldest readable one is 2", as_of(1))

    record = write("vacuumed", people(1))
    write_deltalake(record.path, pa.table({"other": ["a"]}), mode="overwrite", schema_mode="overwrite")
    DeltaTable(record.path).vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    note_versions(record, first=1)
    record.refuses("42704", "has been cleaned", as_of(0))


def others() -> None:
    record = Record("delta_empty")
    DeltaTable.create(record.path, people(1).schema, description="nobody")
    record.rows([])
    record.rows([{"comment": "nobody"}], "SELECT obj_description('{t}'::regclass, 'pg_class') AS comment")

    record = write("feed", people(1, 2), configuration={"delta.enableChangeDataFeed": "true"})
    DeltaTable(record.path).update({"name": "'changed'"}, predicate="id = 2")
    note_versions(record)

    write("lists", vectors(pa.list_(pa.float32()))).ids([3, 1, 4], NEAREST.replace(" v ", " v::vector "))
    record = write("vectors", vectors(pa.list_(pa.float64())))
    DeltaTable(record.path).alter.set_table_properties({"lancegate.vector.v": "2"}, raise_if_not_exists=False)
    record.ids([3, 1, 4], NEAREST)
    record.add(f"EXPLAIN SELECT id FROM {NEAREST}", plan="Exact Vector Scan")


types()
partitions()
history()
compacted()
cleaned()
others()
