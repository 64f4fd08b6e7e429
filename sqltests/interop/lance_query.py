"""Searches travel as Lance's VectorQueryProto. pylance cannot emit one, so they are put together here from its field numbers."""

import struct

import lance
import numpy as np
import pyarrow as pa
from lance_common import Case, dataset, literal, main, path, sql, vectors
from psycopg import errors

POINTS = np.random.default_rng(1).normal(size=(2000, 16)).astype(np.float32)
QUERY = POINTS[5] + np.float32(0.25)


def varint(n):
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def field(number, value):
    if isinstance(value, bytes):
        return varint(number << 3 | 2) + varint(len(value)) + value
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    return varint(number << 3) + varint(value)


def arrow_file(vector):
    batch, sink = pa.record_batch({"query_vector": pa.array(vector)}), pa.BufferOutputStream()
    with pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue().to_pybytes()


def request(*more, vector=QUERY, column=b"v", k=5):
    return field(1, arrow_file(vector)) + field(2, column) + field(3, k) + b"".join(field(*pair) for pair in more)


def plan(query, *parameters):
    return "\n".join(row[0] for row in sql("EXPLAIN (ANALYZE, VERBOSE) " + query, *parameters))


def exported(query, *parameters):
    return bytes.fromhex(plan(query, *parameters).split("Lance Query: \\x")[1].split()[0])


class Query(Case):
    @classmethod
    def setUpClass(cls):
        table = pa.table(
            {"id": range(2000), "title": [f"t{i}" for i in range(2000)], "n": range(2000), "v": vectors(POINTS)}
        )
        lance.write_dataset(table, path("plain"))
        lance.write_dataset(table, path("t"))
        sql("CREATE INDEX ON t USING ivf_rq (v vector_cosine_ops) INCLUDE (id, title)")

    def agrees(self, table, encoded, **nearest):
        wanted = dataset("plain").to_table(
            columns=["id", "_distance"], nearest={"column": "v", "q": QUERY, "k": 5} | nearest
        )
        got = sql(f"SELECT id, _distance FROM lance_search('{table}', %s::bytea)", encoded)
        self.assertEqual([row[0] for row in got], wanted["id"].to_pylist())
        np.testing.assert_allclose([row[1] for row in got], wanted["_distance"].to_pylist(), rtol=1e-4, atol=1e-5)

    def test_answers_are_official_ones(self):
        for number, metric in enumerate(("l2", "cosine", "dot")):
            self.agrees("t", request((10, number)), metric=metric)
        self.agrees("plain", request((11, 1)), metric="l2")
        self.agrees("t", request((11, 1), (6, 1000), (8, 40), (12, 0.5), (14, 2)), metric="cosine")
        self.agrees("t", request(vector=QUERY.astype(np.float64)), metric="cosine")
        self.agrees("t", request((4, 0.4), (5, 0.41), k=100), metric="cosine", k=100, distance_range=(0.4, 0.41))
        self.agrees("plain", request((4, 12.0), (5, 15.0), k=100), k=100, distance_range=(12.0, 15.0))
        self.assertEqual(
            sql("SELECT id FROM lance_search('t', %s) LIMIT 1", request(vector=QUERY.astype(np.float16))), [(5,)]
        )

    def test_the_projection_says_where_values_come_from(self):
        query = "SELECT id, title FROM lance_search('t', %s)"
        wanted = sql(query, request((11, 1)))
        states = [
            ([], None),
            ([(15, b"")], "id, title"),
            ([(15, field(1, b"title"))], "id"),
            ([(15, field(1, varint(0)))], "title"),
        ]
        for projection, from_table in states:
            encoded = request((11, 1), *projection)
            self.assertEqual(sql(query, encoded), wanted)
            shown = plan(query, encoded)
            self.assertIn(f"Read From Table: {from_table}\n" if from_table else "Covered Vector Search", shown)

    def test_the_statement_applies_to_the_rows_found(self):
        nearest = [row[0] for row in sql("SELECT id FROM lance_search('t', %s)", request(k=300))]
        self.assertEqual(
            sql("SELECT count(*) FROM lance_search('t', %s) s JOIN plain USING (id) WHERE s.n < 1000", request(k=300)),
            [(sum(i < 1000 for i in nearest),)],
        )
        other = sql(
            "SELECT id FROM lance_search('t', %s) ORDER BY v <-> %s::vector LIMIT 1",
            request(k=300),
            literal(POINTS[nearest[200]]),
        )
        self.assertEqual(other, [(nearest[200],)])

    def test_a_search_comes_back_as_it_left(self):
        for columns, projection in (("id, title, v", None), ("n", b""), ("title, n", field(1, b"title"))):
            search = f"SELECT {columns} FROM t ORDER BY v <=> %s::vector LIMIT 7"
            encoded = exported(search, literal(QUERY))
            tail = (
                field(2, b"v")
                + field(3, 7)
                + field(10, 1)
                + field(11, 1)
                + (b"" if projection is None else field(15, projection))
            )
            self.assertEqual(encoded[-len(tail) :], tail)
            self.assertEqual(pa.ipc.open_file(encoded[3 : -len(tail)]).read_all()[0].to_pylist(), QUERY.tolist())
            again = f"SELECT {columns} FROM lance_search('t', %s)"
            self.assertEqual(sql(again, encoded), sql(search, literal(QUERY)))
            self.assertEqual(exported(again, encoded), encoded)

    def test_mistakes(self):
        for encoded, error in (
            (b"\xff", errors.InvalidParameterValue),
            (None, errors.NullValueNotAllowed),
            (request(column=b"missing"), errors.UndefinedColumn),
            (request(column=b"id"), errors.DatatypeMismatch),
            (request(vector=QUERY[:3]), errors.DataException),
            (request(vector=[1.0] * 15 + [None]), errors.InvalidParameterValue),
            (request(vector=[1] * 16), errors.InvalidParameterValue),
            (request((10, 3)), errors.FeatureNotSupported),
            (request((15, field(1, b"missing"))), errors.UndefinedColumn),
        ):
            self.assertRaises(error, sql, "SELECT * FROM lance_search('t', %s::bytea)", encoded)


main()
