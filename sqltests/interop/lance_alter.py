"""Tables are altered and renamed here, and then read and written by official Lance."""

import os

import lance
import lance_columns as columns
import numpy as np
import pyarrow as pa
from lance_common import (
    VERSIONS,
    Case,
    connect,
    dataset,
    main,
    official,
    path,
    sql,
    vectors,
)
from psycopg import errors


def numbers(name, **options):
    table = pa.table({"id": range(40), "n": range(100, 140)})
    lance.write_dataset(table, path(name), max_rows_per_file=10, **options)


class Alter(Case):
    def test_columns_come_and_go(self):
        for version in VERSIONS:
            name = f"altered_{version[-1]}"
            numbers(name, data_storage_version=version)
            dataset(name).delete("id % 10 = 0")
            sql(
                f"ALTER TABLE {name} ADD blank text, ADD list int[], ADD word text NOT NULL DEFAULT 'w', ADD s bigserial"
            )
            sql(f"ALTER TABLE {name} RENAME id TO key")
            live = [i for i in range(40) if i % 10]
            wanted = [(key, None, None, "w", i + 1) for i, key in enumerate(live)]
            with self.subTest(version=version):
                self.assertEqual(official(name, "key", "blank", "list", "word", "s"), wanted)
                sql(f"ALTER TABLE {name} DROP n, DROP word")
                sql(f"ALTER TABLE {name} ADD n bigint")
                self.assertEqual(official(name, "key", "n"), [(key, None) for key in live])
                sql(f"ALTER TABLE {name} DROP key, DROP s")
                self.assertEqual(official(name, "blank"), [(None,)] * 36)
                dataset(name).optimize.compact_files()
                dataset(name).add_columns({"one": "1"})
                self.assertEqual(sql(f"SELECT count(n), sum(one) FROM {name}"), [(0, 36)])
                self.assertEqual(lance.dataset(path(name), version=2).to_table().column_names, ["id", "n"])

    def test_other_columns_stay_as_they_are(self):
        table = columns.table(columns.kinds("2.2"), "2.2", 50).replace_schema_metadata({"owner": "sales"})
        lance.write_dataset(table, path("varied"))
        before = dataset("varied").schema
        sql("ALTER TABLE varied ADD extra int DEFAULT 1")
        sql("ALTER TABLE varied DROP extra")
        dataset("varied").validate()
        self.assertTrue(dataset("varied").schema.equals(before, check_metadata=True))
        self.same_tables(dataset("varied").to_table(), table)

    def test_indexes_follow(self):
        points = np.random.default_rng(1).normal(size=(300, 16))
        table = pa.table({"id": range(300), "n": range(300), "v": vectors(points)})
        lance.write_dataset(table, path("indexed"), enable_stable_row_ids=True)
        dataset("indexed").create_scalar_index("n", "BTREE")
        sql("CREATE INDEX covering ON indexed USING ivf_rq (v) INCLUDE (id)")
        sql("ALTER TABLE indexed RENAME n TO m")
        plan = dataset("indexed").scanner(filter="m = 7").explain_plan()
        self.assertIn("ScalarIndexQuery", plan)
        version = dataset("indexed").version
        sql("ALTER TABLE indexed DROP id")
        self.assertEqual(dataset("indexed").version, version + 1)
        self.assertEqual([index.name for index in dataset("indexed").describe_indices()], ["n_idx"])
        self.assertEqual(dataset("indexed").to_table(filter="m = 7")["m"].to_pylist(), [7])

    def test_official_writers_notice_an_alteration(self):
        numbers("stale")
        stale = [dataset("stale") for _ in range(3)]
        sql("ALTER TABLE stale ADD note text DEFAULT 'x'")
        row = pa.table({"id": [50], "n": [0]})
        self.assertRaisesRegex(OSError, "Retryable commit conflict", stale[0].insert, row)
        dataset("stale").insert(row)
        stale[1].delete("id >= 2 AND id < 40")
        stale[2].update({"n": "7"}, "id = 1")
        self.assertEqual(official("stale", "id", "n", "note"), [(0, 100, "x"), (1, 7, "x"), (50, 0, None)])

    def test_an_alteration_loses_only_if_it_needs_the_rows(self):
        actions = ["ADD note text", "RENAME n TO m", "ADD note text DEFAULT 'x'", "DROP n"]
        for position, action in enumerate(actions):
            name = f"raced_{position}"
            numbers(name)
            with self.subTest(action), connect() as c:
                c.execute(f"BEGIN; ALTER TABLE {name} {action}")
                dataset(name).insert(pa.table({"id": [99], "n": [0]}))
                if position < 2:
                    c.execute("COMMIT")
                else:
                    self.assertRaises(errors.SerializationFailure, c.execute, "COMMIT")
                self.assertEqual(len(official(name, "id")), 41)
                self.assertEqual(dataset(name).schema.names == ["id", "n"], position >= 2)
                self.assertEqual(len(os.listdir(path(name) + "/data")), 5)

    def test_comments_are_metadata(self):
        numbers("noted")
        sql("COMMENT ON TABLE noted IS 'of the table'; COMMENT ON COLUMN noted.n IS 'of a column'")
        dataset("noted").insert(pa.table({"id": [99], "n": [0]}))
        dataset("noted").optimize.compact_files()
        schema = dataset("noted").schema
        self.assertEqual(schema.metadata, {b"comment": b"of the table"})
        self.assertEqual(schema.field("n").metadata, {b"comment": b"of a column"})

    def test_the_folder_follows_the_name(self):
        numbers("before")
        dataset("before").tags.create("v1", 1)
        sql("ALTER TABLE before RENAME TO after")
        self.assertFalse(os.path.exists(path("before")))
        dataset("after").delete("id > 0")
        self.assertEqual(sql('SELECT (SELECT count(*) FROM after), count(*) FROM "after@v1"'), [(1, 40)])

    def test_a_table_with_a_branch_keeps_its_folder(self):
        numbers("trunk")
        dataset("trunk").create_branch("trial")
        sql("ALTER TABLE trunk RENAME TO stem")
        self.assertEqual(sql("SELECT pg_relation_filepath('stem'), count(*) FROM stem"), [("trunk.lance", 40)])
        self.assertEqual(len(dataset("trunk").checkout_version(("trial", None)).to_table()), 40)


main()
