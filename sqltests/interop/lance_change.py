"""Rows are updated and deleted here and by official Lance, in turn."""

import faulthandler

import lance
import lance_columns as columns
import numpy as np
import pyarrow as pa
from lance_common import (
    VERSIONS,
    Case,
    connect,
    dataset,
    literal,
    main,
    official,
    path,
    sql,
    vectors,
)
from psycopg import errors

LINEAGE = ["id", "_rowid", "_row_created_at_version", "_row_last_updated_at_version"]


def counters(name, rows, **options):
    table = pa.table({"id": range(rows), "n": [0] * rows})
    lance.write_dataset(table, path(name), max_rows_per_file=rows // 4, **options)


class Change(Case):
    def test_other_columns_are_kept_as_stored(self):
        for version in VERSIONS:
            kinds = columns.kinds(version)
            if version == "2.0":
                kinds = [k for k in kinds if not pa.types.is_dictionary(k)]
            name, table = f"kept_{version[-1]}", columns.table(kinds, version, 300)
            nanos = pa.array(range(300), pa.timestamp("ns"))
            table = table.append_column("nanos", nanos)
            lance.write_dataset(table, path(name), data_storage_version=version)
            sql(f"UPDATE {name} SET id = id WHERE id % 3 = 0")
            sql(f"DELETE FROM {name} WHERE id >= 290")
            with self.subTest(version=version):
                dataset(name).validate()
                got = dataset(name).to_table().sort_by("id")
                self.assertEqual(got["nanos"].cast("int64").to_pylist(), [*range(290)])
                wanted = table.slice(0, 290).drop_columns("nanos")
                self.same_tables(got, wanted)

    def test_an_updated_row_keeps_its_id(self):
        counters("lineage", 400, enable_stable_row_ids=True)
        sql("INSERT INTO lineage VALUES (400, 0)")
        with connect() as c, c.transaction():
            c.execute("UPDATE lineage SET n = 1 WHERE id % 7 = 1")
            c.execute("INSERT INTO lineage VALUES (401, 0), (402, 0)")
            c.execute("UPDATE lineage SET n = n + 1 WHERE id IN (8, 401)")
            c.execute("UPDATE lineage SET n = 1 WHERE id BETWEEN 100 AND 199")
        self.assertEqual(dataset("lineage").version, 3)

        def check():
            rows = official("lineage", *LINEAGE)
            self.assertEqual(len({row[1] for row in rows}), 403)
            for i, rowid, created, updated in rows:
                changed = i % 7 == 1 or 100 <= i < 200 or i > 400
                self.assertTrue(rowid == i or i > 400)
                self.assertEqual(created, 1 + (i >= 400) + (i > 400), i)
                self.assertEqual(updated, 3 if changed else created, i)
            taken = dataset("lineage")._take_rows([8, 9, 150])
            self.assertEqual(taken["n"].to_pylist(), [2, 0, 1])

        check()
        dataset("lineage").optimize.compact_files()
        check()

    def test_official_indexes_stay_truthful(self):
        for stable in (False, True):
            name = f"indexed_{stable}".lower()
            points = np.random.default_rng(1).normal(size=(600, 16))
            table = pa.table({"id": range(600), "n": range(600), "v": vectors(points)})
            lance.write_dataset(table, path(name), enable_stable_row_ids=stable)
            dataset(name).create_scalar_index("n", "BTREE")
            dataset(name).create_index("v", "IVF_FLAT", num_partitions=2)
            sql(f"UPDATE {name} SET n = -1, v = %s WHERE id = 5", literal(points[6] * 9))
            sql(f"DELETE FROM {name} WHERE id = 7")
            for _ in range(2):
                data = dataset(name)
                for n, ids in ((5, []), (7, []), (-1, [5]), (8, [8])):
                    found = data.to_table(filter=f"n = {n}")
                    self.assertEqual(found["id"].to_pylist(), ids)
                for point, holds in ((points[5], False), (points[6] * 9, True)):
                    near = {"column": "v", "q": point, "k": 1, "nprobes": 2}
                    found = data.to_table(nearest=near)["id"].to_pylist()
                    self.assertEqual(found == [5], holds)
                data.optimize.compact_files()
                dataset(name).optimize.optimize_indices()

    def test_a_transaction_loses_only_to_changes_of_its_rows(self):
        rivals = {
            "appends": lambda d: d.insert(pa.table({"id": [99], "n": [0]})),
            "deletes_beside": lambda d: d.delete("id = 2"),
            "updates_beside": lambda d: d.update({"n": "5"}, "id = 2"),
            "deletes": lambda d: d.delete("id = 1"),
            "updates": lambda d: d.update({"n": "5"}, "id = 1"),
            "compacts": lambda d: d.optimize.compact_files(),
        }
        for position, (name, rival) in enumerate(rivals.items()):
            counters(name, 40)
            with self.subTest(name), connect() as c:
                c.execute(f"BEGIN; UPDATE {name} SET n = 7 WHERE id = 1")
                rival(dataset(name))
                wanted = official(name, "id", "n")
                if position < 3:
                    c.execute("COMMIT")
                    wanted[1] = (1, 7)
                else:
                    self.assertRaises(errors.SerializationFailure, c.execute, "COMMIT")
                self.assertEqual(official(name, "id", "n"), wanted)

    def test_official_writers_rebase_over_our_changes(self):
        counters("stale", 40, enable_stable_row_ids=True)
        stale = [dataset("stale") for _ in range(3)]
        sql("UPDATE stale SET n = n + 1 WHERE id IN (1, 2)")
        sql("DELETE FROM stale WHERE id = 3 OR id >= 30")
        stale[0].delete("id = 4")
        stale[1].update({"n": "n + 10"}, "id IN (2, 3)")
        stale[2].insert(pa.table({"id": [50], "n": [0]}))
        wanted = {i: 0 for i in [*range(30), 50] if i not in (3, 4)} | {1: 1, 2: 11}
        self.assertEqual(official("stale", "id", "n"), sorted(wanted.items()))

    def test_official_writers_rebase_over_a_long_history(self):
        """On S3 they hang here unless our manifests hold their transactions."""
        counters("behind", 40, enable_stable_row_ids=True)
        stale = [dataset("behind") for _ in range(4)]
        for i in range(40, 170):
            sql(f"INSERT INTO behind VALUES ({i}, 0)")
        faulthandler.dump_traceback_later(300, exit=True)
        self.addCleanup(faulthandler.cancel_dump_traceback_later)
        for i, data in enumerate(stale):
            data.update({"n": "1"}, f"id = {i}")
        self.assertEqual(official("behind", "id", "n"), [(i, i < 4) for i in range(170)])

    def test_rules_follow_official_changes(self):
        sql("CREATE TABLE ruled (id bigserial PRIMARY KEY, a bigint DEFAULT 7, b bigint, UNIQUE (a, b))")
        sql("INSERT INTO ruled (b) VALUES (1), (2)")
        schema = pa.schema([pa.field(n, pa.int64(), n != "id") for n in ("id", "a", "b")])
        with connect() as c:
            c.execute("BEGIN; INSERT INTO ruled VALUES (50, 0, 0)")
            dataset("ruled").insert(pa.table([[50], [1], [1]], schema=schema))
            self.assertRaises(errors.SerializationFailure, c.execute, "COMMIT")
        dataset("ruled").optimize.compact_files()
        dataset("ruled").alter_columns({"path": "a", "name": "renamed"})
        repeated = "INSERT INTO ruled (renamed, b) VALUES (1, 1)"
        self.assertRaises(errors.UniqueViolation, sql, repeated)
        dataset("ruled").drop_columns(["b"])
        sql("INSERT INTO ruled DEFAULT VALUES")
        self.assertRaises(errors.UniqueViolation, sql, "INSERT INTO ruled VALUES (50)")
        rows = official("ruled", "id", "renamed")
        self.assertEqual(rows, [(1, 7), (2, 7), (4, 7), (50, 1)])
        self.assertIn("lancegate:sequence:", "".join(dataset("ruled").config()))


main()
