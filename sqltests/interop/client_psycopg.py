"""Loads and searches a table as an application on psycopg and pgvector-python does."""

import datetime
import decimal
import sys
import uuid

import numpy as np
import psycopg
from pgvector import HalfVector, Vector
from pgvector.psycopg import register_vector
from psycopg.types.json import Jsonb

with psycopg.connect(sys.argv[1]) as connection:
    connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    register_vector(connection)
    connection.execute("CREATE TABLE t (id bigint, tag text, v vector(2), h halfvec(2))")
    cursor = connection.cursor()
    with cursor.copy("COPY t (id, tag, v) FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types(["int8", "text", "vector"])
        for i in range(100):
            copy.write_row([i, "ab"[i % 2], np.array([i, 0], dtype=np.float32)])
    cursor.executemany(
        "INSERT INTO t VALUES (%s, %s, %s, %s)",
        [(i, "c", Vector([i, 0]), HalfVector([i, 0.5])) for i in (100, 101)],
    )
    connection.execute("CREATE INDEX ON t USING hnsw (v vector_l2_ops)")
    connection.commit()

    values = [
        True,
        2**40,
        0.1,
        decimal.Decimal("-1.50"),
        b"\x00\xff",
        uuid.UUID(int=7),
        datetime.date(1999, 12, 31),
        datetime.datetime(2024, 2, 29, 12, tzinfo=datetime.UTC),
        datetime.timedelta(days=1, microseconds=5),
        [1, None],
    ]
    for placeholder in ("%t", "%b"):
        for binary in (False, True):
            for prepare in (False, True):
                cursor = connection.cursor(binary=binary)
                rows = cursor.execute(
                    f"SELECT id, v, v <-> {placeholder} AS d FROM t"
                    f" WHERE tag = ANY ({placeholder}) ORDER BY d LIMIT {placeholder}",
                    (np.array([6.5, 0], dtype=np.float32), ["b", "c"], 2),
                    prepare=prepare,
                ).fetchall()
                found = [(i, v.to_list(), d) for i, v, d in rows]
                assert found == [(7, [7, 0], 0.5), (5, [5, 0], 1.5)], found
            half = cursor.execute("SELECT h FROM t WHERE id = 101").fetchone()
            assert half == (HalfVector([101, 0.5]),), half
            for sent, want in [*zip(values, values, strict=True), (Jsonb([1]), [1])]:
                got = cursor.execute(f"SELECT {placeholder}", (sent,)).fetchone()
                assert got == (want,), got

    try:
        connection.execute("INSERT INTO t (v) VALUES (%s)", (Vector([1, 2, 3]),))
        raise AssertionError("a vector of the wrong dimension was stored")
    except psycopg.errors.DataException:
        connection.rollback()
    assert connection.execute("SELECT count(*) FROM t").fetchone() == (102,)
print("ok")
