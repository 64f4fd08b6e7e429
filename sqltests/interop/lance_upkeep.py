"""OPTIMIZE, VACUUM, tags and restore leave tables and indexes right in official hands too."""

import os
import time

import lance
import lance_columns
import numpy as np
import pyarrow as pa
from lance_common import (
    DB,
    VERSIONS,
    Case,
    dataset,
    lancedb_table,
    literal,
    main,
    path,
    sql,
    vectors,
)
from lancedb.index import BTree

os.environ["LANCE_INCLUDE_VECTOR_CENTROIDS"] = "false"
RANDOM = np.random.default_rng(1)
DIMENSION = 32
LINEAGE = ["id", "_rowid", "_row_created_at_version", "_row_last_updated_at_version"]
ALL = 1000  # as a refine factor, it has every row scored exactly
NOTICES = []
DB.add_notice_handler(lambda notice: NOTICES.append(notice.message_primary))


def points(n):
    return RANDOM.normal(size=(n, DIMENSION)).astype(np.float32)


def rows(ids):
    columns = {"id": ids, "kind": [i % 7 for i in ids], "title": [f"t{i}" for i in ids]}
    return pa.table(columns | {"v": vectors(points(len(ids)))})


def create(name, stable=True, n=3000, **options):
    options = {"max_rows_per_file": 1000, "enable_stable_row_ids": stable} | options
    return lance.write_dataset(rows(range(n)), path(name), **options)


def create_index(name):
    sql(f"CREATE INDEX {name}_v ON {name} USING ivf_rq (v) INCLUDE (id, title)")


def told(statement):
    NOTICES.clear()
    sql(statement)
    return " ".join(NOTICES)


def vector_of(name, row):
    return np.array(dataset(name).to_table(filter=f"id = {row}")["v"][0].as_py(), np.float32)


def merge(name, table):
    dataset(name).merge_insert("id").when_matched_update_all().execute(table)


def files(name):
    root = path(name)
    return {os.path.join(d, f)[len(root) + 1 :] for d, _, fs in os.walk(root) for f in fs}


def segments(name):
    return sum(len(index.segments) for index in dataset(name).describe_indices())


def versions(name):
    return [version["version"] for version in dataset(name).versions()]


class Upkeep(Case):
    def optimize(self, name, options=""):
        """Checks that no row changes, and that a second run finds nothing to do."""
        before = dataset(name)
        said = told(f"OPTIMIZE {options} {name}")
        after = dataset(name)
        after.validate()
        for columns in [None, LINEAGE] if before.has_stable_row_ids else [None]:
            old, new = (d.to_table(columns=columns).sort_by("id") for d in (before, after))
            self.assertTrue(old.equals(new), columns)
        sql(f"OPTIMIZE {options} {name}")
        self.assertEqual(dataset(name).version, after.version)
        return said

    def searches(self, name, queries=(), ours=True, refines=(ALL,)):
        """Checks every reader's nearest rows, and returns our plan."""
        data = dataset(name)
        table = data.to_table()
        v = table["v"].combine_chunks().flatten().to_numpy().reshape(-1, DIMENSION)
        sql("SET lancegate.recall = 1")
        for query in [*points(1), *queries]:
            wanted = table.take(np.argsort(np.linalg.norm(v - query, axis=1))[:10])
            wanted = wanted.select(["id", "title"]).to_pylist()
            search = f"SELECT id, title FROM {name} ORDER BY v <-> '{literal(query)}' LIMIT 10"
            self.assertEqual(sql(search), [tuple(row.values()) for row in wanted])
            nearest = {"column": "v", "q": query, "k": 10, "nprobes": 1000}
            for refine in refines:
                found = data.to_table(nearest=nearest | {"refine_factor": refine})
                self.assertEqual(found.select(["id", "title"]).to_pylist(), wanted, "pylance")
            if ours:
                found = lancedb_table(name).search(query, "v").nprobes(1000).refine_factor(ALL)
                found = found.limit(10).to_arrow().select(["id", "title"])
                self.assertEqual(found.to_pylist(), wanted, "lancedb")
        return str(sql("EXPLAIN " + search))

    def covered(self, name, queries=()):
        plan = self.searches(name, queries)
        self.assertIn("Covered", plan)
        self.assertNotIn("Unindexed", plan)
        self.assertEqual(dataset(name).stats.index_stats(f"{name}_v")["num_unindexed_rows"], 0)


class Compaction(Upkeep):
    def test_rows_keep_their_ids_and_versions(self):
        for version in VERSIONS:
            name = f"lineage_{version[-1]}"
            create(name, data_storage_version=version)
            sql(f"DELETE FROM {name} WHERE id % 5 = 0 OR id BETWEEN 1200 AND 1700")
            sql(f"UPDATE {name} SET title = 'ours' WHERE id % 301 = 2")
            dataset(name).update({"title": "'theirs'"}, "id % 3 = 1")
            dataset(name).add_columns({"twice": "id * 2"})
            sql(f"UPDATE {name} SET kind = 9 WHERE id IN (2999, 7, 1801)")
            self.optimize(name)
            data = dataset(name)
            (fragment,) = data.get_fragments()
            self.assertEqual(fragment.physical_rows, data.count_rows())
            table = data.to_table(columns=["id"], with_row_id=True)
            taken = data._take_rows(table["_rowid"].to_pylist(), columns=["id"])
            self.assertEqual(taken["id"].to_pylist(), table["id"].to_pylist())
            data.delete("id % 2 = 0")
            data.optimize.compact_files()
            data.validate()
            self.served(name, data.to_table(columns=["id", "title", "twice"]))

    def test_every_kind_of_column(self):
        for version in VERSIONS:
            name, kinds = f"kinds_{version[-1]}", lance_columns.kinds(version)
            kinds = [k for k in kinds if version != "2.0" or not pa.types.is_dictionary(k)]
            for i, shape in enumerate(["sparse", "constant", "absent"]):
                table = lance_columns.table(kinds, version, 40, shape, first=40 * i)
                lance.write_dataset(table, path(name), mode="append", data_storage_version=version)
            dataset(name).delete("id % 3 = 0")
            wanted = dataset(name).to_table()
            self.assertIn("rewrote 3 fragments with 80 rows as 1", told(f"OPTIMIZE {name}"))
            self.same_tables(dataset(name).to_table(), wanted)

    def test_dictionaries_that_are_too_large_together(self):
        words = [[f"{part} {i}" for i in range(100)] for part in range(3)]
        for part in words:
            column = pa.array(part, pa.dictionary(pa.int8(), pa.string()))
            lance.write_dataset(pa.table({"w": column}), path("words"), mode="append")
        self.assertIn("was not compacted", told("OPTIMIZE words"))
        found = [w for batch in dataset("words").to_batches() for w in batch["w"].to_pylist()]
        self.assertEqual(found, [w for part in words for w in part])

    def test_an_official_writer_that_read_before_it(self):
        stale = create("stale")
        sql("OPTIMIZE stale")
        stale.insert(rows([5000]))
        lance.dataset(path("stale"), version=1).delete("id < 10")
        self.assertEqual(sql("SELECT count(*), min(id) FROM stale"), [(2991, 10)])
        dataset("stale").validate()

    def test_blobs_are_left_where_they_are(self):
        blob = pa.field("b", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
        table = pa.table([[1, 2], [b"a", b"b"]], schema=pa.schema([("id", pa.int64()), blob]))
        lance.write_dataset(table, path("blobs"), max_rows_per_file=1, data_storage_version="2.1")
        self.assertIn("was not compacted", told("OPTIMIZE blobs"))
        self.assertEqual(versions("blobs"), [1])


class OurIndex(Upkeep):
    def unrefined(self, name, former):
        """Row 5 has moved far and row 6 a little. Their first entries must not be found."""
        for query, row, count in [(former[0], 5, 0), (former[1], 6, 1)]:
            nearest = {"column": "v", "q": query, "k": 10, "nprobes": 1000}
            for found in (
                dataset(name).to_table(nearest=nearest),
                lancedb_table(name).search(query, "v").nprobes(1000).limit(10).to_arrow(),
            ):
                self.assertEqual(found["id"].to_pylist().count(row), count)

    def test_update_compact_search(self):
        for stable in (False, True):
            with self.subTest(stable=stable):
                name = f"moved_{stable:d}"
                create(name, stable)
                create_index(name)
                self.optimize(name)
                self.covered(name)
                former = [vector_of(name, row) for row in (5, 6)]
                near = literal(former[1] + 0.01)
                sql(f"UPDATE {name} SET v = '{literal(-former[0])}' WHERE id = 5")
                sql(f"UPDATE {name} SET v = '{near}', title = 'near' WHERE id = 6")
                dataset(name).insert(rows(range(4000, 4100)))
                self.optimize(name)
                self.covered(name, former)
                self.assertEqual(segments(name), 2)
                self.unrefined(name, former)
                sql(f"DELETE FROM {name} WHERE id % 4 = 3")
                dataset(name).update({"kind": "0"}, "id % 100 = 6")
                self.optimize(name)
                self.covered(name, former)
                self.unrefined(name, former)
                dataset(name).update({"kind": "1"}, "id = 6")
                self.optimize(name)
                self.covered(name, former)
                dataset(name).optimize.compact_files()
                self.searches(name, former)
                self.optimize(name, "FULL")
                self.covered(name, former)
                self.assertEqual(segments(name), 1)

    def test_vectors_replaced_in_place_in_one_fragment(self):
        for stable in (False, True):
            name = f"replaced_{stable:d}"
            create(name, stable, n=6000)
            create_index(name)
            former = [vector_of(name, 3)]
            dataset(name).create_scalar_index("id", "BTREE")
            merge(name, rows(range(500)).select(["id", "v"]))
            dataset(name).drop_index("id_idx")
            self.searches(name, former)
            self.optimize(name)
            self.covered(name, former)

    def test_a_deleted_fragment_and_deferred_remapping(self):
        create("deferred", stable=False)
        create_index("deferred")
        former = [vector_of("deferred", 3)]
        dataset("deferred").delete("id < 1000")
        dataset("deferred").optimize.compact_files(defer_index_remap=True)
        self.searches("deferred", former)
        self.optimize("deferred")
        self.covered("deferred", former)

    def test_an_index_made_on_an_empty_table(self):
        sql("CREATE TABLE vacant (id bigint, kind bigint, title text, v vector(32))")
        create_index("vacant")
        dataset("vacant").insert(rows(range(300)))
        self.optimize("vacant")
        self.covered("vacant")


class OfficialIndexes(Upkeep):
    def lookups(self, name):
        data = dataset(name)
        for test in ["id = 6", "id BETWEEN 990 AND 1010", "id > 2990", "kind = 3", "kind = 9"]:
            found, wanted = (
                sorted(data.to_table(["id"], test, use_scalar_index=use)["id"].to_pylist()) for use in (True, False)
            )
            self.assertEqual(found, wanted, test)

    def test_they_stay_right(self):
        for stable in (False, True):
            for scalar in (False, True):
                with self.subTest(stable=stable, scalar=scalar):
                    self.history(f"theirs_{stable:d}{scalar:d}", stable, scalar)

    def history(self, name, stable, scalar):
        data = create(name, stable)
        data.create_index("v", "IVF_FLAT", num_partitions=4)
        if scalar:
            data.create_scalar_index("id", "BTREE")
            data.create_scalar_index("kind", "BITMAP")
        former = [vector_of(name, row) for row in (6, 10)]
        sql(f"UPDATE {name} SET kind = 9, v = '{literal(former[0] + 0.01)}' WHERE id = 6")
        sql(f"DELETE FROM {name} WHERE id % 5 = 0")
        dataset(name).insert(rows(range(4000, 4100)))
        follows = stable and not scalar  # pylance 15's scalar indexes hold addresses
        self.assertEqual("cannot follow" in self.optimize(name), not follows)
        self.assertEqual(len(dataset(name).get_fragments()), 2 if follows else 4)
        self.assertEqual(dataset(name).stats.index_stats("v_idx")["num_unindexed_rows"], 101)
        for step in ("as it is", "full", "extended"):
            if step == "full":
                self.assertEqual("no longer covers" in self.optimize(name, "FULL"), not follows)
            elif step == "extended":
                dataset(name).optimize.optimize_indices()
            self.searches(name, former, ours=False, refines=(None, 5))
            self.lookups(name)

    def test_a_btree_of_row_ids_follows(self):
        create("by_ids")
        lancedb_table("by_ids").create_index("id", config=BTree())
        sql("UPDATE by_ids SET id = 7001 WHERE id = 6")
        sql("DELETE FROM by_ids WHERE id % 5 = 0")
        self.assertNotIn("cannot follow", self.optimize("by_ids"))
        stats = lancedb_table("by_ids").index_stats("id_idx")
        self.assertEqual((stats.num_indexed_rows, stats.num_unindexed_rows), (2399, 1))
        self.lookups("by_ids")
        for row, count in {6: 0, 7: 1, 10: 0, 7001: 1}.items():
            self.assertEqual(lancedb_table("by_ids").count_rows(f"id = {row}"), count)


class Vacuum(Upkeep):
    def test_tags_branches_and_clones_stay_whole(self):
        data = create("lender", n=30)
        for version in range(2, 8):
            data = lance.write_dataset(rows(range(version)), path("lender"), mode="overwrite")
        data.tags.create("kept", 2)
        branch = data.create_branch("a/b", 3)
        lance.write_dataset(rows([50]), branch, mode="append")
        data.shallow_clone(path("borrower"), 4)
        self.assertIn("removed 4 versions and 7 files", told("VACUUM (OLDER_THAN 0) lender"))
        self.assertEqual(versions("lender"), [2, 3, 7])
        sql("VACUUM (OLDER_THAN 0, ORPHANS_OLDER_THAN 0) lender, borrower")
        for table, count in [
            (data.checkout_version("kept"), 2),
            (data.checkout_version(("a/b", None)), 4),
            (dataset("borrower"), 4),
            (dataset("lender"), 7),
        ]:
            self.assertEqual(len(table.to_table()), count)

    def test_blobs_and_unknown_files_stay(self):
        schema = pa.schema([("id", pa.int64()), lance.blob_field("b")])
        table = pa.table([[1], lance.blob_array([bytes(5 << 20)])], schema=schema)
        data = lance.write_dataset(table, path("odd"))
        data.create_scalar_index("id", "ZONEMAP")
        data.drop_index("id_idx")
        data.create_scalar_index("id", "BTREE")
        data.drop_index("id_idx")
        for name in ("notes.txt", "data/orphan.lance", "data/notes.txt"):
            with open(f"{path('odd')}/{name}", "w"):
                pass
        before, long_ago = files("odd"), time.time() - 8 * 86400
        for name in before:
            os.utime(f"{path('odd')}/{name}", (long_ago, long_ago))
        sql("VACUUM odd")
        self.assertEqual(before - files("odd"), {"data/orphan.lance"})
        sql("VACUUM (OLDER_THAN 0) odd")
        endings = {os.path.basename(name) for name in files("odd")}
        self.assertLessEqual({"notes.txt", "zonemap.lance"}, endings)
        self.assertNotIn("page_data.lance", endings)
        self.assertTrue(any(name.endswith(".blob") for name in endings))
        self.assertEqual(sql("SELECT length(b) FROM odd"), [(5 << 20,)])


class Versions(Upkeep):
    def test_tags_pass_both_ways(self):
        data = create("tagged", n=10)
        data.delete("id < 5")
        data.tags.create("theirs", 1)
        sql("CALL create_tag('tagged', 'v1.0', 1)")
        sql("CALL create_tag(%s, %s)", "tagged", "now")
        sql("CALL move_tag('tagged', 'theirs', 'now')")
        data.tags.update("now", 1)
        found = {name: tag["version"] for name, tag in data.tags.list().items()}
        self.assertEqual(found, {"now": 1, "theirs": 2, "v1.0": 1})
        self.assertEqual(dict(sql("SELECT name, cursor::int FROM tags('tagged')")), found)
        self.assertEqual(len(lance.dataset(path("tagged"), version="v1.0").to_table()), 10)
        self.assertEqual(len(lance.dataset(path("tagged"), version="theirs").to_table()), 5)
        self.assertEqual(lancedb_table("tagged").tags.get_version("v1.0"), 1)
        data.tags.delete("v1.0")
        sql("CALL drop_tag('tagged', 'now')")
        self.assertEqual(list(data.tags.list()), ["theirs"])

    def test_restore(self):
        create("restored")
        create_index("restored")
        wanted = dataset("restored").to_table(columns=LINEAGE)
        dataset("restored").insert(rows(range(4000, 4100)))
        dataset("restored").drop_columns(["kind"])
        sql("OPTIMIZE restored")
        used = max(fragment.fragment_id for fragment in dataset("restored").get_fragments())
        sql("CALL restore('restored', 2)")
        data = dataset("restored")
        self.assertEqual(data.read_transaction(data.version).operation.version, 2)
        self.assertTrue(data.to_table(columns=LINEAGE).equals(wanted))
        data.insert(rows([9000]))
        data.validate()
        self.assertGreater(data.get_fragments()[-1].fragment_id, used)
        self.assertEqual(data.to_table(LINEAGE, "id = 9000")["_rowid"].to_pylist(), [3100])
        self.assertIn("Covered", self.searches("restored"))
        listed = sql("SELECT cursor::int, committed_at, operation FROM commits('restored')")
        self.assertEqual([row[0] for row in listed], versions("restored"))
        self.assertEqual([row[2] for row in listed[-2:]], ["restore", "append"])
        stamp = data.versions()[-1]["timestamp"].timestamp()
        self.assertAlmostEqual(listed[-1][1].timestamp(), stamp, places=3)


main()
