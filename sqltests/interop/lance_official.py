"""Searches use the vector indexes of official Lance, and the declarations that it can live with."""

import datetime as dt
import glob
import json
import os
import re

import lance
import numpy as np
import pyarrow as pa
from lance_common import Case, dataset, literal, main, path, sql, vectors

OPERATORS = {"l2": "<->", "cosine": "<=>", "dot": "<#>"}
KINDS = {
    "flat": ("IVF_FLAT", {}),
    "pq8": ("IVF_PQ", {"num_sub_vectors": 2, "max_iters": 2}),
    "pq4": ("IVF_PQ", {"num_sub_vectors": 8, "num_bits": 4}),
    "sq": ("IVF_SQ", {}),
    "rq": ("IVF_RQ", {}),
    "hnsw_flat": ("IVF_HNSW_FLAT", {"m": 4, "ef_construction": 10}),
    "hnsw_sq": ("IVF_HNSW_SQ", {"m": 4, "ef_construction": 10}),
    "hnsw_pq": ("IVF_HNSW_PQ", {"m": 4, "ef_construction": 10, "num_sub_vectors": 2, "max_iters": 2}),
}
FLOOR = 0.7  # for a few queries, of which one or two may miss their cluster: official training is not seeded
RANDOM = np.random.default_rng(2)
CENTRES = RANDOM.normal(size=(50, 48))


def points(n, spread=1):
    centres = CENTRES[RANDOM.integers(len(CENTRES), size=n)] * spread
    return (centres + RANDOM.normal(size=centres.shape) * 0.7).astype(np.float32)


def rows(ids, v):
    return pa.table({"id": ids, "title": [f"t{i}" for i in ids], "v": v})


def create(name, v, kind="flat", metric="l2", lists=20, **options):
    lance.write_dataset(rows(range(len(v)), v), path(name), max_rows_per_file=len(v) // 3, **options)
    if kind:
        index_type, more = KINDS[kind]
        dataset(name).create_index("v", index_type, metric=metric, num_partitions=lists, **more)


def search(name, query, metric="l2", where="", k=10):
    distance = f"v {OPERATORS[metric]} '{literal(query)}'"
    return f"SELECT id, title, ({distance})::text FROM {name} {where} ORDER BY {distance} LIMIT {k}"


def exactly(statement):
    sql("SET enable_indexscan = off")
    try:
        return sql(statement)
    finally:
        sql("RESET enable_indexscan")


def plan(statement):
    return "\n".join(line for (line,) in sql("EXPLAIN ANALYZE " + statement))


def count(text, label):
    found = re.search(label + r": (\d+)", text)
    return int(found[1]) if found else 0


def merge(name, table):
    dataset(name).merge_insert("id").when_matched_update_all().execute(table)


def rewrite_in_place(name):
    dataset(name).create_scalar_index("id", "BTREE")
    ids = range(0, 300, 3)
    merge(name, pa.table({"id": ids, "v": vectors(points(100))}))
    merge(name, pa.table({"id": range(1100, 1200), "title": ["rewritten"] * 100}))
    dataset(name).drop_index("id_idx")


def append(name):
    first = 10000 * dataset(name).version
    dataset(name).insert(rows(range(first, first + 600), vectors(points(600))))


CHANGES = {
    "delete": lambda name: dataset(name).delete(f"id % 7 = {dataset(name).version % 7}"),
    "update": lambda name: merge(name, rows(range(0, 900, 3), vectors(points(300)))),
    "in_place": rewrite_in_place,
    "append": append,
    "segment": lambda name: dataset(name).optimize.optimize_indices(num_indices_to_merge=0),
    "extend": lambda name: dataset(name).optimize.optimize_indices(num_indices_to_merge=5),
    "compact": lambda name: dataset(name).optimize.compact_files(),
    "defer": lambda name: dataset(name).optimize.compact_files(defer_index_remap=True),
    "clean": lambda name: dataset(name).cleanup_old_versions(dt.timedelta(0)),
    "ours": lambda name: sql(f"UPDATE {name} SET v = '{literal(points(1)[0])}' WHERE id % 50 = 1"),
}


class Searches(Case):
    def recall(self, name, metric="l2", queries=20, spread=1, where=""):
        """Also checks that each row, with its distance, is one that a scan gives."""
        hits = 0
        for query in points(queries, spread):
            found = sql(search(name, query, metric, where))
            ranked = exactly(search(name, query, metric, where, k=200))
            self.assertEqual(found, [row for row in ranked if row in found])
            self.assertEqual(len(found), 10)
            hits += len({*found} & {*ranked[:10]})
        return hits / 10 / queries


class OfficialIndexes(Searches):
    def test_each_kind(self):
        for number, kind in enumerate(KINDS):
            for turn, metric in enumerate(OPERATORS):
                name, element = f"{kind}_{metric}", (np.float32, np.float16)[(number + turn) % 2]
                with self.subTest(name):
                    create(name, vectors(points(1500), element), kind, metric)
                    self.assertGreaterEqual(self.recall(name, metric, 10), FLOOR)
                    text = plan(search(name, points(1)[0], metric))
                    self.assertIn("official Lance", text)
                    self.assertNotIn("Covered", text)
                    self.assertLess(count(text, "Rows Re-ranked"), 750)

    def test_the_recall_target_is_met(self):
        for shape, spread in {"clustered": 0.5, "unclustered": 0}.items():
            for metric in OPERATORS:
                name = f"{shape}_{metric}"
                create(name, vectors(points(21000, spread)), "sq", metric, lists=128)
                for target in (0.8, 0.97):
                    sql(f"SET lancegate.recall = {target}")
                    reached = self.recall(name, metric, 300, spread)
                    probes = count(plan(search(name, points(1)[0], metric)), "Probes")
                    sql("RESET lancegate.recall")
                    print(f"{name} target={target} recall={reached:.3f} probes={probes}")
                    self.assertGreaterEqual(reached, target - 0.03)

    def test_rows_that_the_index_leaves_out(self):
        v = points(1500)
        v[::50] = 0
        v = pa.array([None if i % 7 == 3 else row for i, row in enumerate(v)], pa.list_(pa.float32(), 48))
        for metric in OPERATORS:
            name = f"holes_{metric}"
            create(name, v, "flat", metric)
            self.assertGreaterEqual(self.recall(name, metric), FLOOR)
            for where, k in {"": 1400, "WHERE id < 60": 55, "WHERE v IS NULL": 5, "WHERE id = 50": 5}.items():
                statement = search(name, points(1)[0], metric, where, k)
                self.assertEqual(sql(statement), exactly(statement))

    def test_other_spellings_and_prewarming(self):
        v = points(1500)
        v[::300] = 0
        v = pa.array([None if i % 400 == 3 else row for i, row in enumerate(v)], pa.list_(pa.float32(), 48))
        create("spelled", v, "sq", "cosine")
        self.assertGreater(sql("SELECT pg_prewarm('spelled')")[0][0], 0)
        distance = f"(v <=> '{literal(points(1)[0])}')"
        similar = "SELECT id FROM spelled ORDER BY 1 - {} DESC, id LIMIT 12"
        self.assertIn("Vector Search using", plan(similar.format(distance)))
        sql("SET lancegate.probes = 20")
        for query in (similar, "SELECT id FROM spelled WHERE 1 - {} > 0.3", "SELECT id FROM spelled ORDER BY {}, id"):
            self.assertEqual(sql(query.format(distance)), sql(query.format(f"({distance} * 1)")))
        sql("RESET lancegate.probes")

    def test_after_changes(self):
        for stable in (False, True):
            history = [
                "delete",
                "update",
                "append",
                "segment",
                "ours",
                "extend",
                "in_place",
                "extend",
                "compact",
                "update",
                "extend",
                "compact",
                "clean",
            ]
            if not stable:
                history += ["delete", "defer", "append", "segment", "delete", "defer", "extend"]
            name = f"changed_{stable:d}"
            create(name, vectors(points(3000)), enable_stable_row_ids=stable)
            for step, change in enumerate(history):
                with self.subTest(stable=stable, step=step, change=change):
                    CHANGES[change](name)
                    self.assertGreaterEqual(self.recall(name, queries=10), FLOOR)
                    self.assertGreaterEqual(self.recall(name, queries=10, where="WHERE id % 9 = 0"), FLOOR)
                    text = plan(search(name, points(1)[0]))
                    self.assertIn("official Lance", text)
                    if change in ("defer", "extend"):
                        # Rows that were traced to no list, or to a wrong one, would all have to be scored.
                        self.assertEqual(count(text, "Unindexed Rows"), 0)
                        self.assertLess(count(text, "Rows Re-ranked"), 500)
                        probed, lists = re.search(r"Probes: (\d+) of (\d+)", text).groups()
                        self.assertLess(int(probed), int(lists))
                    # One list finds a row by its own vector only if it is in the right one.
                    sql("SET lancegate.probes = 1")
                    own = sql(f"SELECT v::text FROM {name} WHERE id % 150 < 2 AND id < 3000")
                    found = [sql(search(name, json.loads(v), k=1))[0][2] for (v,) in own]
                    sql("RESET lancegate.probes")
                    self.assertGreaterEqual(found.count("0"), 0.9 * len(own))

    def test_an_exact_search_scans(self):
        create("exact", vectors(points(600)))
        statement = search("exact", points(1)[0])
        sql("SET lancegate.recall = 1")
        self.addCleanup(sql, "RESET lancegate.recall")
        self.assertIn("must be exact", plan(statement))
        self.assertIn("another distance", plan(search("exact", points(1)[0], "dot")))

    def test_damage(self):
        for file in ("auxiliary", "index"):
            name = f"damaged_{file}"
            create(name, vectors(points(600)))
            os.truncate(glob.glob(f"{path(name)}/_indices/*/{file}.idx")[0], 100)
        statement = search("damaged_auxiliary", points(1)[0])
        self.assertRegex(plan(statement), "Reason: index .* cannot be read")
        self.assertEqual(sql(statement), exactly(statement))
        with self.assertRaisesRegex(Exception, "v_idx.*truncated"):
            sql(search("damaged_index", points(1)[0]))

    def test_shallow_clones(self):
        for name, kind, node in (("lender", "flat", "official Lance"), ("our_lender", None, "Covered")):
            create(name, vectors(points(1500)), kind)
            if not kind:
                sql(f"CREATE INDEX ON {name} USING ivf_rq (v) INCLUDE (id, title)")
            dataset(name).shallow_clone(path(name + "_clone"), dataset(name).version)
            self.assertGreaterEqual(self.recall(name + "_clone"), FLOOR)
            self.assertIn(node, plan(search(name + "_clone", points(1)[0])))


class Declarations(Searches):
    def test_the_flag_free_form_under_official_upkeep(self):
        for stable in (False, True):
            name = f"free_{stable:d}"
            create(name, vectors(points(3000)), enable_stable_row_ids=stable)
            sql(f"CREATE INDEX {name}_ours ON {name} USING ivf_rq (v) INCLUDE (id, title) WITH (flag_free = on)")
            for change in [
                "delete",
                "append",
                "extend",
                "compact",
                "clean",
                "update",
                "in_place",
                "extend",
                "compact",
                "clean",
            ]:
                with self.subTest(stable=stable, change=change):
                    CHANGES[change](name)
                    self.assertGreaterEqual(self.recall(name, queries=10), FLOOR)
                    if change == "delete":
                        self.assertIn("Covered", plan(search(name, points(1)[0])))
            for statement in (f"OPTIMIZE {name}", f"REINDEX INDEX {name}_ours"):
                sql(statement)
                text = plan(search(name, points(1)[0]))
                self.assertIn("Covered", text)
                self.assertNotIn("Unindexed", text)
                self.assertEqual([index.name for index in dataset(name).describe_indices()], ["v_idx"])
                nearest = {"column": "v", "q": points(1)[0], "k": 10}
                self.assertIn("ANNSubIndex", dataset(name).scanner(nearest=nearest).explain_plan())
            dataset(name).drop_columns(["title"])
            self.assertNotIn("Covered", plan(search(name, points(1)[0]).replace("title, ", "")))

    def test_independent_covering_and_back(self):
        name = "independent"
        create(name, vectors(points(1500)), None, enable_stable_row_ids=True)
        sql(f"CREATE INDEX ON {name} USING ivf_rq (v) INCLUDE (id, title)")
        sql(f"ALTER TABLE {name} SET (independent_covering = on)")
        sql(f"DELETE FROM {name} WHERE id % 3 = 0")
        sql(f"OPTIMIZE {name}")
        self.assertIn("Covered", plan(search(name, points(1)[0])))
        self.assertGreaterEqual(self.recall(name), FLOOR)
        sql(f"ALTER TABLE {name} RESET (independent_covering)")
        nearest = {"column": "v", "q": points(1)[0], "k": 10}
        self.assertIn("ANNSubIndex", dataset(name).scanner(nearest=nearest).explain_plan())


main()
