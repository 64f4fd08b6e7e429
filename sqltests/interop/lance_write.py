"""Official readers and writers work on what the gateway writes."""

import datetime as dt
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import lance
import lance_columns as columns
import pyarrow as pa
from lance_common import (
    VERSIONS,
    Case,
    connect,
    copy_rows,
    dataset,
    insist,
    lancedb_table,
    main,
    path,
    sql,
)
from psycopg import errors

MOMENT = dt.datetime(2024, 2, 29, 1, 2, 3, 456789, tzinfo=dt.UTC)


def joined(items):
    return "[" + ",".join(map(str, items)) + "]"


# Each is a SQL type, the Arrow type that others must see, and a row's value.
ORDINARY = [
    ("boolean", pa.bool_(), lambda i: i % 3 == 0),
    ("smallint", pa.int16(), lambda i: -i),
    ("bigint", pa.int64(), lambda i: 2**62 + i),
    ("real", pa.float32(), lambda i: i / 8),
    ("double precision", pa.float64(), lambda i: i / 7),
    ("numeric(12,3)", pa.decimal128(12, 3), lambda i: Decimal(-i) / 8),
    ("numeric(50,1)", pa.decimal256(50, 1), lambda i: Decimal(10**45 + i)),
    ("text", pa.string(), lambda i: "größe" * (i % 9)),
    ("text", pa.string(), lambda i: "x" * (70_000 if i == 3 else i % 300)),
    ("varchar(2000)", pa.string(), lambda i: "y" * (2000 - i % 5)),
    ("bytea", pa.binary(), lambda i: bytes(range(i % 256))),
    ("uuid", pa.uuid(), lambda i: uuid.UUID(int=i << 90)),
    ("date", pa.date32(), lambda i: MOMENT.date() - dt.timedelta(i * 20)),
    ("time", pa.time64("us"), lambda i: (MOMENT + dt.timedelta(0, i)).time()),
    ("timestamp", pa.timestamp("us"), lambda i: MOMENT.replace(tzinfo=None)),
    ("timestamptz", pa.timestamp("us", "UTC"), lambda i: MOMENT - dt.timedelta(i)),
    ("integer[]", pa.list_(pa.int32()), lambda i: [i, None, 3][: i % 4]),
    ("integer[]", pa.list_(pa.int32()), lambda i: [i] * (9000 * (i % 5000 == 2))),
    ("boolean[]", pa.list_(pa.bool_()), lambda i: [True, False, None][: i % 4]),
    ("text[]", pa.list_(pa.string()), lambda i: ["", None, "z" * (i % 3000)][: i % 4]),
    ("text[]", pa.list_(pa.string()), lambda i: []),
    ("text[]", pa.list_(pa.string()), lambda i: [None]),
    ("text", pa.string(), lambda i: ""),
    ("text", pa.string(), lambda i: None),
    ("vector(3)", pa.list_(pa.float32(), 3), lambda i: None),
    ("vector(3)", pa.list_(pa.float32(), 3), lambda i: [i, 0.5, -1]),
    ("vector(400)", pa.list_(pa.float32(), 400), lambda i: [i] * 400),
    ("halfvec(5)", pa.list_(pa.float16(), 5), lambda i: [i % 100, 0.25, 0, 1, 2]),
    ("vector", pa.list_(pa.float32()), lambda i: [i] * (1 + i % 3)),
]


def create_ordinary(name, rows, null_every):
    definitions = ",".join(f"c{n} {c[0]}" for n, c in enumerate(ORDINARY))
    sql(f"CREATE TABLE {name} (id integer NOT NULL, {definitions})")
    values = [[None if null_every and i % null_every == 1 else make(i) for i in range(rows)] for _, _, make in ORDINARY]
    sent = [
        [v and joined(v) for v in column] if "vec" in kind else column for (kind, _, _), column in zip(ORDINARY, values)
    ]
    with connect() as db, db.cursor().copy(f"COPY {name} FROM STDIN") as copy:
        for row in zip(range(rows), *sent):
            copy.write_row(row)
    table = {"id": pa.array(range(rows), pa.int32())}
    for n, ((_, kind, _), column) in enumerate(zip(ORDINARY, values)):
        if kind == pa.uuid():
            column = [v and v.bytes for v in column]
        table[f"c{n}"] = columns.array(column, kind)
    return pa.table(table)


class Write(Case):
    def officially(self, name, table):
        """Both official readers scan the table, and fetch single rows of it."""
        data = dataset(name)
        data.validate()
        self.same_tables(data.to_table(), table)
        self.same_tables(lancedb_table(name).to_arrow(), table)
        rows = sorted({*range(0, len(table), 211), *range(len(table))[-2:]})
        if rows:
            self.same_tables(data.take(rows), data.to_table().take(rows))

    def test_tables_that_we_create(self):
        for name, rows, null_every in [
            ("ours_none", 0, 0),
            ("ours_one", 1, 0),
            ("ours_dense", 300, 0),
            ("ours_sparse", 6000, 5),
        ]:
            with self.subTest(table=name):
                table = create_ordinary(name, rows, null_every)
                self.assertEqual(dataset(name).schema.types, table.schema.types)
                self.officially(name, table)

    def test_types_that_arrow_lacks(self):
        sql("CREATE TABLE lacking (id integer, n numeric, j jsonb, span interval)")
        sql("""INSERT INTO lacking VALUES (1, 1.50, '{"a": [1]}', '1 mon 2 days 3 s')""")
        sql("INSERT INTO lacking VALUES (2, NULL, NULL, NULL)")
        span = {"months": 1, "days": 2, "microseconds": 3_000_000}
        rows = [
            {"id": 1, "n": "1.50", "j": '{"a": [1]}', "span": span},
            {"id": 2, "n": None, "j": None, "span": None},
        ]
        self.officially("lacking", pa.Table.from_pylist(rows, dataset("lacking").schema))
        before = sql("SELECT * FROM lacking ORDER BY id")
        dataset("lacking").optimize.compact_files()
        self.assertEqual(sql("SELECT * FROM lacking ORDER BY id"), before)

    def test_inserts_into_official_tables(self):
        for version in VERSIONS:
            kinds = columns.kinds(version)
            if version == "2.0":
                kinds = [k for k in kinds if not pa.types.is_dictionary(k)]
            name, parts = f"theirs_{version[-1]}", [columns.table(kinds, version, 50)]
            lance.write_dataset(parts[0], path(name), data_storage_version=version)
            shapes = [("sparse", 400), ("dense", 50), ("absent", 50)]
            for shape, rows in shapes + [("thin", 1), ("thin", 2)] * 5:
                part = columns.table(kinds, version, rows, shape, 1000 * len(parts))
                source = f"{name}_{len(parts)}"
                lance.write_dataset(part, path(source), data_storage_version=version)
                copy_rows(source, name)
                parts.append(part)
            with self.subTest(version=version):
                self.assertEqual(dataset(name).data_storage_version, version)
                self.officially(name, pa.concat_tables(parts))
                dataset(name).optimize.compact_files()
                self.served(name, pa.concat_tables(parts))

    def test_shapes_that_strain_a_chunk(self):
        of, words = pa.list_, pa.dictionary(pa.int8(), pa.string())
        shapes = [
            (of(of(pa.int32())), [[[1]] + [[]] * 70_000 + [[2, 3]], None, [[]] * 5000]),
            (of(pa.bool_()), [[True] if i == 9000 else None for i in range(12_000)]),
            (of(pa.bool_()), [[True, False] * 35_000, [None] * 70_000]),
            (of(pa.string()), [[""] * 9000, [""]]),
            (of(pa.int64(), 40), [[None] * 40] * 50),
            (of(pa.null()), [[None], [], None]),
            (of(pa.float16(), 3), [[6e-8, 65504, 0.1]]),
            (pa.float32(), [float("nan"), float("inf"), -0.0, 1e-45]),
            (pa.decimal128(5, -2), [Decimal(1200), None]),
            (of(words), [["a", None, "b" * 3000], None, []] * 9),
        ]
        for version in VERSIONS:
            writable = shapes[:-1] if version == "2.0" else shapes
            for number, (kind, values) in enumerate(writable):
                name = f"strain_{version[-1]}_{number}"
                table = pa.table({"id": range(len(values)), "c": pa.array(values, kind)})
                lance.write_dataset(table, path(name), data_storage_version=version)
                copy = name + "_copy"
                lance.write_dataset(table[:0], path(copy), data_storage_version=version)
                copy_rows(name, copy)
                with self.subTest(table=name):
                    self.served(copy, table)
                    self.same_tables(dataset(copy).to_table(), table)

    def test_inserts_of_several_pages(self):
        kind = pa.struct([("text", pa.string()), ("points", pa.list_(columns.POINT))])
        point = {"x": 1.5, "label": "a"}
        values = [{"text": f"{i:03000}", "points": [point] * (i % 3) * (4000 < i < 5000)} for i in range(9000)]
        table = pa.table({"id": range(len(values)), "s": pa.array(values, kind)})
        lance.write_dataset(table, path("bulk"))
        for version in VERSIONS:
            name = f"bulk_{version[-1]}"
            lance.write_dataset(table[:0], path(name), data_storage_version=version)
            copy_rows("bulk", name)
            self.officially(name, table)
            self.served(name, table)

    def test_inserts_beside_an_official_scalar_index(self):
        sql("CREATE TABLE keyed (id bigint, v vector(8))")
        for row in range(6):
            sql(f"INSERT INTO keyed VALUES ({row}, '{joined([row] * 8)}')")
            if row == 2:
                dataset("keyed").create_scalar_index("id", "BTREE")
        sql("CREATE INDEX ON keyed USING ivf_rq (v vector_l2_ops)")
        for _ in ("as we left it", "compacted"):
            data = dataset("keyed")
            data.validate()
            lookup = data.scanner(["id"], filter="id IN (1, 4)")
            self.assertIn("ScalarIndexQuery", lookup.explain_plan())
            self.assertCountEqual(lookup.to_table()["id"].to_pylist(), [1, 4])
            search = {"column": "v", "q": [4.1] * 8, "k": 1, "refine_factor": 6}
            self.assertEqual(data.to_table(nearest=search)["id"].to_pylist(), [4])
            data.optimize.compact_files()

    def test_a_column_that_we_cannot_write_is_refused_by_name(self):
        table = pa.table({"kind": pa.array(["a"]).dictionary_encode()})
        lance.write_dataset(table, path("refusing"), data_storage_version="2.0")
        with self.assertRaisesRegex(errors.FeatureNotSupported, '"kind"'):
            sql("INSERT INTO refusing VALUES ('b')")
        self.assertEqual(dataset("refusing").version, 1)

    def test_official_writers_change_our_tables(self):
        for writer in ("pylance", "lancedb"):
            name = f"changed_by_{writer}"
            create_ordinary(name, 200, 5)
            more = dataset(name).to_table()
            more = more.set_column(0, more.field(0), pa.array(range(200, 400), pa.int32()))
            theirs = dataset(name) if writer == "pylance" else lancedb_table(name)
            if writer == "pylance":
                theirs.insert(more)
                theirs.update({"c1": "7"}, "id % 3 = 0")
            else:
                theirs.add(more)
                theirs.update("id % 3 = 0", {"c1": 7})
            theirs.delete("id % 10 = 9")
            sql(f"INSERT INTO {name} (id, c1) VALUES (1000, 7)")
            self.assertEqual(sql(f"SELECT count(*) FROM {name}"), [(361,)])
            table = dataset(name).to_table()
            self.served(name, table)
            if writer == "pylance":
                dataset(name).optimize.compact_files()
                dataset(name).cleanup_old_versions(dt.timedelta(0))
            else:
                lancedb_table(name).optimize(cleanup_older_than=dt.timedelta(0))
            self.assertEqual(len(dataset(name).get_fragments()), 1)
            self.served(name, table)
            sql(f"INSERT INTO {name} (id) VALUES (1001)")
            dataset(name).validate()
            row_ids = dataset(name).to_table(["id"], with_row_id=True)["_rowid"]
            self.assertEqual(len(set(row_ids.to_pylist())), 362)

    def test_concurrent_appends_lose_no_rows(self):
        sql("CREATE TABLE raced (id bigint)")

        def append(writer):
            with connect() as db:
                for row in range(20 * writer, 20 * writer + 20):
                    if writer % 2:
                        db.execute(f"INSERT INTO raced VALUES ({row})")
                    else:
                        batch = pa.table({"id": [row]})
                        insist(lance.write_dataset, batch, path("raced"), mode="append")

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(append, range(4)))
        table = pa.table({"id": range(80)})
        self.served("raced", table)
        self.officially("raced", table)
        row_ids = dataset("raced").to_table(with_row_id=True)["_rowid"]
        self.assertEqual(len(set(row_ids.to_pylist())), 80)


main()
