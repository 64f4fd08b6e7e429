"""Usage: make_parquet.py LAKE makes folders of Parquet files with pyarrow, pandas and DuckDB."""

import datetime as dt
import uuid
from decimal import Decimal
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from record import Record
from samples import NEAREST, awkward, every_type, people, vectors


def folder(name: str, *tables: Any, **options: Any) -> Record:
    record = Record(f"parquet_{name}")
    record.path.mkdir()
    for n, table in enumerate(tables):
        pq.write_table(table, record.path / f"{n}.parquet", **options)
    return record


def by_pyarrow() -> None:
    rows = every_type()
    folder("types", rows, row_group_size=1).table(rows)
    folder("no_arrow_schema", rows, store_schema=False, data_page_version="2.0", compression="zstd").table(rows)
    codecs = folder("codecs")
    for n, codec in enumerate(["none", "snappy", "gzip", "brotli", "lz4", "zstd"]):
        pq.write_table(people(n), codecs.path / f"{n}.{codec}.parquet", compression=codec)
    codecs.table(people(*range(6)))
    codecs.reads(1, "id = 3")
    encodings = {"id": "DELTA_BINARY_PACKED", "name": "DELTA_BYTE_ARRAY", "part": "DELTA_LENGTH_BYTE_ARRAY"}
    folder("encodings", people(1, 2, 3), use_dictionary=False, column_encoding=encodings).table(people(1, 2, 3))

    others = {
        "tiny": pa.array([-128, None], pa.int8()),
        "unsigned": pa.array([2**32 - 1, 0], pa.uint32()),
        "huge": pa.array([2**64 - 1, 0], pa.uint64()),
        "category": pa.array(["a", None]).dictionary_encode(),
        "large": pa.array([["a"], None], pa.large_list(pa.large_string())),
        "view": pa.array(["a", None], pa.string_view()),
        "clock": pa.array([dt.time(1, 2, 3, 4), None]),
        "millis": pa.array([dt.datetime(2020, 1, 1, 0, 0, 1, 5000), None], pa.timestamp("ms", "Asia/Tokyo")),
        "key": pa.array([uuid.UUID(int=2**127).bytes, None], pa.uuid()),
        "nothing": pa.nulls(2),
        "half": pa.array([1.5, None], pa.float16()),
        "seconds": pa.array([dt.time(1, 2, 3), None], pa.time32("s")),
        "day": pa.array([dt.date(2020, 1, 2), None], pa.date64()),
        "narrow": pa.array([Decimal("1.5"), None], pa.decimal32(4, 1)),
        "vast": pa.array([Decimal(10) ** 45, None], pa.decimal256(50, 2)),
        "by_number": pa.array([[(1, "a")], None], pa.map_(pa.int32(), pa.string())),
        "pair": pa.array([[1, 2], [3, None]], pa.list_(pa.int16(), 2)),
    }
    folder("arrow_types", pa.table(others)).table(pa.table(others))

    escaped = folder("escaped")
    pq.write_to_dataset(awkward(), escaped.path, partition_cols=["part"])
    escaped.table(awkward())
    escaped.reads(1, "part = 'a/b'")
    escaped.reads(1, "part IS NULL")

    typed = folder("typed_partitions")
    rows = pa.table(
        {"id": [1, 2], "day": [dt.date(2024, 1, 9), dt.date(2024, 1, 10)], "n": [9, 10], "zip": ["01", "2"]}
    )
    pq.write_to_dataset(rows, typed.path, partition_cols=["day", "n", "zip"])
    (typed.path / "_SUCCESS").touch()
    (typed.path / "README.md").write_text("not a part of the table")
    pq.write_metadata(rows.schema, typed.path / "_common_metadata")
    typed.table(rows)
    typed.reads(1, "n > 9 AND day > '2024-01-01'")
    typed.refuses("0A000", "keeps no history", "SELECT * FROM as_of('{t}', '1')")

    early = pa.table({"id": pa.array([1], pa.int32()), "s": [{"a": 1}], "gone": ["x"]})
    late = pa.table({"S": [{"b": "y"}], "id": [2**40], "new": [True]})
    folder("evolved", early, late).rows(
        [
            {"id": 1, "s": {"a": 1, "b": None}, "gone": "x", "new": None},
            {"id": 2**40, "s": {"a": None, "b": "y"}, "gone": None, "new": True},
        ]
    )
    folder("clash", pa.table({"id": [1]}), pa.table({"id": ["a"]})).refuses("42804", '"id"')
    folder("empty", people(1).slice(0, 0)).rows([])
    searched = folder("vectors", vectors(pa.list_(pa.float32(), 2)), row_group_size=2)
    searched.ids([3, 1, 4], NEAREST)
    searched.add(f"EXPLAIN SELECT id FROM {NEAREST}", plan="Exact Vector Scan")


def by_pandas() -> None:
    record = folder("pandas")
    moments = pd.to_datetime(["1960-01-01 00:00:00.5", None], format="ISO8601").as_unit("ns")
    pd.DataFrame({"n": [1, 2], "at": moments, "c": pd.Categorical(["a", "b"])}).to_parquet(record.path / "a.parquet")
    pd.DataFrame({"n": [0.5, None], "c": [None, None]}).to_parquet(record.path / "b.parquet")
    rows = [(1, dt.datetime(1960, 1, 1, 0, 0, 0, 500000), "a"), (2, None, "b"), (0.5, None, None), (None, None, None)]
    record.rows(dict(zip(["n", "at", "c"], row, strict=True)) for row in rows)


def by_duckdb() -> None:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'")

    def copy(name: str, source: Any, options: str) -> Record:
        record = Record(f"parquet_duckdb_{name}")
        connection.register("source", source)
        connection.execute(f"COPY source TO '{record.path}' (FORMAT parquet, {options})")
        record.table(source)
        return record

    copy("types", every_type(), "PER_THREAD_OUTPUT")
    copy("version_2", every_type(), "PER_THREAD_OUTPUT, PARQUET_VERSION v2, COMPRESSION lz4_raw")
    copy("escaped", awkward(), "PARTITION_BY (part)").reads(1, "part = '50%'")
    copy("kept_partitions", people(1, 2, 3), "PARTITION_BY (part, id), WRITE_PARTITION_COLUMNS").reads(2, "part = 'y'")

    record = folder("duckdb_own")
    values = """uuid '80000000-0000-0000-0000-000000000001' AS key, 'b'::enum('a', 'b') AS choice, '{"a": 1}'::json AS doc,
        255::utinyint AS tiny, time '01:02:03' AS clock, [1, 2]::int[2] AS pair, 1.5::decimal(4, 1) AS price"""
    connection.execute(f"COPY (SELECT {values}) TO '{record.path}/a.parquet'")
    own = {"key": uuid.UUID(int=2**127 + 1), "choice": "b", "doc": {"a": 1}, "tiny": 255, "clock": dt.time(1, 2, 3)}
    record.rows([own | {"pair": [1, 2], "price": 1.5}])

    record = folder("duckdb_interval")
    connection.execute(
        f"COPY (SELECT 1 AS id, interval '1 month 2 days 3 seconds' AS span, [span] AS spans) TO '{record.path}/a.parquet'"
    )
    record.rows([{"id": 1, "span": "1 mon 2 days 00:00:03"}], "SELECT id, span FROM {t}")
    record.refuses("0A000", "intervals within a list")


by_pyarrow()
by_pandas()
by_duckdb()
