"""Usage: make_iceberg.py LAKE makes Iceberg tables with pyiceberg."""

import contextlib
import datetime as dt
import uuid
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import transforms, types
from pyiceberg.catalog.memory import InMemoryCatalog
from pyiceberg.exceptions import TableAlreadyExistsError
from record import Record, as_of, lake
from samples import NEAREST, awkward, every_type, people, vectors

catalog = InMemoryCatalog("tests", warehouse=f"file://{lake}")
catalog.create_namespace("db")


def create(name: str, rows: Any, *spec: tuple[str, Any], **properties: str) -> tuple[Record, Any]:
    record = Record(f"iceberg_{name}")
    table = catalog.create_table(f"db.{name}", rows.schema, f"file://{record.path}", properties=properties)
    if spec:
        with table.update_spec() as update:
            for column, transform in spec:
                update.add_field(column, transform)
    return record, table


def filled(name: str, rows: Any, *spec: tuple[str, Any], **properties: str) -> Record:
    record, table = create(name, rows, *spec, **properties)
    table.append(rows)
    record.table(rows)
    return record


def note_snapshots(record: Record, table: Any) -> None:
    record.table(table.scan().to_arrow())
    for snapshot in table.snapshots():
        record.table(table.scan(snapshot_id=snapshot.snapshot_id).to_arrow(), as_of(snapshot.snapshot_id))


def all_types() -> None:
    rows = every_type().drop_columns("points")  # pyiceberg writes a NULL of this type as an empty list
    rows = rows.append_column("clock", pa.array([dt.time(0), dt.time(1, 2, 3, 4), dt.time(23), None]))
    rows = rows.append_column("key", pa.array([uuid.UUID(int=n << 126).bytes for n in range(4)], pa.uuid()))
    rows = rows.append_column("code", pa.array([b"ab", b"\xff\xff", b"\0\0", None], pa.binary(2)))
    record, table = create("types", rows)
    for part in [*(rows.slice(n, 1) for n in range(4)), rows.slice(0, 3)]:
        table.append(part)
    record.table(pa.concat_tables([rows, rows.slice(0, 3)]))
    record.reads(2, "small = 0")

    keys = ["flag", "small", "big", "price", "day", "local", "instant", "clock", "blob", "Mixed Case"]
    rows = rows.select(["id", *keys]).set_column(10, "Mixed Case", [["", "a", "b", None]])
    filled("identities", rows, *((key, transforms.IdentityTransform()) for key in keys))


def partitions() -> None:
    filled("escaped", awkward(), ("part", transforms.IdentityTransform())).reads(1, "part = 'a/b'")
    moments = [dt.datetime(1968, 12, 31, 23, 59, 59, 999999), dt.datetime(1970, 1, 1), dt.datetime(2024, 2, 29, 23, 30)]
    columns = {"n": [-11, 0, 19, None], "word": ["apple", "éclair", "a", None], "at": [*moments, None]}
    rows = pa.table({"id": range(4), "day": [*(moment.date() for moment in moments), None]} | columns)
    for name, spec in {
        "buckets": [(column, transforms.BucketTransform(16)) for column in ["n", "word", "day", "at"]],
        "truncated": [("n", transforms.TruncateTransform(10)), ("word", transforms.TruncateTransform(2))],
        "years": [("at", transforms.YearTransform()), ("day", transforms.MonthTransform())],
        "months": [("at", transforms.MonthTransform()), ("day", transforms.DayTransform())],
        "days": [("at", transforms.DayTransform()), ("day", transforms.YearTransform())],
        "hours": [("at", transforms.HourTransform())],
    }.items():
        record, table = create(name, rows, *spec, **{"write.metadata.metrics.default": "none"})
        table.append(rows.slice(0, 2))
        table.append(rows.slice(2))
        record.table(rows)


def history() -> None:
    record, table = create("history", people(1), ("part", transforms.IdentityTransform()))
    table.append(people(1, 2, 3))
    first = table.current_snapshot().snapshot_id
    table.manage_snapshots().create_tag(first, "v1.0").create_branch(first, "audit").commit()
    table.append(people(100), branch="audit")
    table.append(people(4, 5))
    table.delete("part = 'x'")
    deleted = table.current_snapshot().snapshot_id
    table.delete("id = 1")
    copied = table.current_snapshot().snapshot_id
    with table.update_spec() as update:
        update.remove_field("part").add_field("id", transforms.BucketTransform(2))
    table.upsert(people(3, 6).set_column(1, "name", [["changed", "new"]]), join_cols=["id"])
    note_snapshots(record, table)
    record.ids([1, 2, 3], "as_of('{t}', 'v1.0')")
    record.ids([1, 2, 3, 100], '"{t}@audit"')
    record.ids([5], f"changes('{{t}}', '{first}', '{deleted}')")
    record.refuses("22023", "after its end", f"SELECT * FROM changes('{{t}}', '{deleted}', '{first}')")
    record.refuses("55000", "not an ancestor", "SELECT * FROM changes('{t}', 'audit')")
    record.refuses("0A000", "(overwrite)", f"SELECT * FROM changes('{{t}}', '{deleted}', '{copied}')")
    record.ids([3, 6], f"changes('{{t}}', '{deleted}')")
    record.refuses("42704", "no state at 7", as_of(7))
    record.refuses("42704", "no state at 2001", as_of("2001-01-01"))
    record.ids([1, 2, 3], "as_of('{t}', (SELECT min(committed_at) FROM commits('{t}')))")

    record, table = create("rolled_back", people(1), **{"format-version": "1"})
    for n in range(4):
        table.append(people(n))
    ids = [snapshot.snapshot_id for snapshot in table.snapshots()]
    table.manage_snapshots().rollback_to_snapshot(ids[2]).commit()
    note_snapshots(record, table)
    record.rows(({"cursor": str(n)} for n in ids[:3]), "SELECT cursor FROM commits('{t}')")


def evolution() -> None:
    point = pa.struct([("x", pa.int32()), ("y", pa.string())])
    rows = pa.table({"id": pa.array([1], pa.int32()), "a": ["a"], "b": ["b"], "f": pa.array([1.5], pa.float32())})
    rows = rows.append_column("points", pa.array([[{"x": 1, "y": "old"}]], pa.list_(point)))
    record, table = create("evolved", rows, ("id", transforms.IdentityTransform()))
    table.append(rows)
    with table.update_schema() as update:
        update.delete_column("a").delete_column(("points", "element", "y"))
        update.update_column("id", types.LongType()).update_column("f", types.DoubleType())
    with table.update_schema() as update:
        update.rename_column("b", "a").rename_column(("points", "element", "x"), "z").move_first("f")
    with table.update_schema() as update:
        update.add_column("b", types.StringType()).add_column(("points", "element", "y"), types.StringType())
    row = {"id": 2**40, "a": "second", "b": "new", "f": 0.1, "points": [{"z": 2, "y": "new"}]}
    table.append(pa.Table.from_pylist([row], table.schema().as_arrow()))
    note_snapshots(record, table)
    first = "as_of('{t}', (SELECT min(committed_at) FROM commits('{t}')))"
    record.rows([{"a": "b", "b": None}], f"SELECT a, b FROM {first}")

    record, table = create("added_files", people(1))
    pq.write_table(people(1, 2), record.path / "plain.parquet")
    table.add_files([f"file://{record.path}/plain.parquet"])
    with table.update_schema() as update:
        update.rename_column("name", "title")
    note_snapshots(record, table)


def without_catalog() -> None:
    """A folder may hold metadata files that its catalog does not count."""
    _, table = create("made_again", people(1))
    for n in range(3):
        table.append(people(n))
    catalog.drop_table("db.made_again")
    filled("made_again", people(7))

    for name, appends in [("create_failed", [2]), ("unclear", [])]:
        record, table = create(name, people(1))
        table.append(people(1))
        with contextlib.suppress(TableAlreadyExistsError):
            create(name, people(1))
        for n in appends:
            table.append(people(n))
            record.table(people(1, n))
    record.refuses("55000", "only its catalog knows")


def others() -> None:
    record, _ = create("empty", people(1), comment="nobody")
    record.rows([])
    record.rows([], "SELECT * FROM commits('{t}')")
    record = filled("vectors", vectors(pa.list_(pa.float32())).slice(0, 2))
    record.ids([1, 0], NEAREST.replace(" v ", " v::vector "))
    rows = vectors(pa.list_(pa.float32()))
    record, table = create("declared", rows, **{"lancegate.vector.v": "2"})
    table.append(rows)
    record.ids([3, 1, 4], NEAREST)
    record.add(f"EXPLAIN SELECT id FROM {NEAREST}", plan="Exact Vector Scan")


all_types()
partitions()
history()
evolution()
without_catalog()
others()
