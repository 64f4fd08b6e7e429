"""Official readers search through our index, and ours stays right after their changes."""

import datetime as dt

import lance
import numpy as np
import pyarrow as pa
from lance_common import (
    Case,
    copy_rows,
    dataset,
    lancedb_table,
    literal,
    main,
    path,
    sql,
    vectors,
)

METRICS = {"l2": ("l2", "<->"), "cosine": ("cosine", "<=>"), "dot": ("ip", "<#>")}
PROBES = 1000  # more than any table here has lists
RANDOM = np.random.default_rng(1)
CENTRES = RANDOM.normal(size=(30, 128))


def points(n, dimension=64):
    centres = CENTRES[RANDOM.integers(len(CENTRES), size=n), :dimension]
    return (centres + RANDOM.normal(size=centres.shape) * 0.7).astype(np.float32)


def rows(ids, v):
    return pa.table({"id": ids, "title": [f"t{i}" for i in ids], "v": v})


def create_index(name, operators="vector_l2_ops"):
    sql(f"CREATE INDEX ON {name} USING ivf_rq (v {operators}) INCLUDE (id, title)")


def create(name, v, kind="vector"):
    """Makes a table through SQL, so that its files and manifest are ours."""
    lance.write_dataset(rows(range(len(v)), v), path(name + "_source"))
    sql(f"CREATE TABLE {name} (id bigint, title text, v {kind}({v.type.list_size}))")
    copy_rows(name + "_source", name)


def nearest(table, query, metric="l2"):
    table = table.filter(table["v"].is_valid())
    v = table["v"].combine_chunks().flatten().to_numpy().astype(np.float64)
    v = v.reshape(len(table), -1)
    with np.errstate(invalid="ignore"):
        distances = {
            "l2": np.linalg.norm(v - query, axis=1),
            "dot": -v @ query,
            "cosine": -v @ query / np.linalg.norm(v, axis=1),
        }[metric]
    return table.take(np.argsort(distances)[:10])


def official_searches(name, metric):
    """Returns for each official reader a function from a query to its plan and its rows."""
    data, table = dataset(name), lancedb_table(name)

    def pylance(q, refine):
        search = {"column": "v", "q": q, "k": 10, "metric": metric, "nprobes": PROBES}
        scanner = data.scanner(nearest=search | {"refine_factor": refine})
        return scanner.explain_plan(), scanner.to_table()

    def lancedb(q, refine):
        search = table.search(q, "v").distance_type(metric).nprobes(PROBES).limit(10)
        search = search.refine_factor(refine) if refine else search
        return search.explain_plan(), search.to_arrow()

    return {"pylance": pylance, "lancedb": lancedb}


class OfficialSearch(Case):
    def check(self, name, metric="l2", indexed=True):
        dataset(name).validate()
        table = dataset(name).to_table()
        queries = points(15, table["v"].type.list_size)
        truths = [set(nearest(table, q, metric)["id"].to_pylist()) for q in queries]
        for reader, search in official_searches(name, metric).items():
            # Without refinement the order comes from our codes and factors alone.
            for refine, floor in {None: 0.45, 10: 0.95}.items():
                with self.subTest(table=name, reader=reader, refine=refine):
                    hits = 0
                    for query, truth in zip(queries, truths):
                        plan, found = search(query, refine)
                        self.assertEqual("ANNSubIndex" in plan, indexed, plan)
                        ids = found["id"].to_pylist()
                        self.assertEqual(found["title"].to_pylist(), [f"t{i}" for i in ids])
                        hits += len(truth.intersection(ids))
                    recall = hits / 10 / len(queries)
                    print(f"{name} {reader} refine={refine} recall={recall:.2f}")
                    self.assertGreaterEqual(recall, floor if indexed else 1)

    def test_each_metric(self):
        for metric, (operators, _) in METRICS.items():
            create(f"by_{metric}", vectors(points(3000)))
            create_index(f"by_{metric}", f"vector_{operators}_ops")
            self.check(f"by_{metric}", metric)

    def test_a_few_probes_find_most_neighbours(self):
        create("probed", vectors(points(6000)))
        sql("CREATE INDEX ON probed USING ivf_rq (v vector_l2_ops) WITH (lists = 40)")
        data, hits = dataset("probed"), 0
        for query in points(20):
            search = {"column": "v", "q": query, "k": 10, "refine_factor": 10}
            found = data.to_table(nearest=search | {"nprobes": 3})["id"].to_pylist()
            hits += len({*found} & {*nearest(data.to_table(), query)["id"].to_pylist()})
        print(f"probed pylance recall={hits / 200:.2f}")
        self.assertGreaterEqual(hits / 200, 0.9)

    def test_a_dimension_that_is_no_power_of_two(self):
        create("uneven", vectors(points(3000, 104)))
        create_index("uneven")
        self.check("uneven")

    def test_half_precision(self):
        create("half", vectors(points(3000), np.float16), "halfvec")
        create_index("half", "halfvec_l2_ops")
        self.check("half")

    def test_null_and_zero_vectors(self):
        v = points(3000)
        v[::50] = 0
        v = [None if i % 7 == 3 else row for i, row in enumerate(v)]
        for metric in ("l2", "cosine"):
            create(f"holes_{metric}", pa.array(v, pa.list_(pa.float32(), 64)))
            create_index(f"holes_{metric}", f"vector_{metric}_ops")
            self.check(f"holes_{metric}", metric)

    def test_an_index_made_on_an_empty_table(self):
        sql("CREATE TABLE vacant (id bigint, title text, v vector(64))")
        create_index("vacant")
        for search in official_searches("vacant", "l2").values():
            self.assertEqual(len(search(points(1)[0], None)[1]), 0)
        dataset("vacant").insert(rows(range(300), vectors(points(300))))
        query = points(1)[0]
        wanted = nearest(dataset("vacant").to_table(), query)["id"].to_pylist()
        for search in official_searches("vacant", "l2").values():
            self.assertEqual(search(query, None)[1]["id"].to_pylist(), wanted)

    def test_an_official_table_with_deletions(self):
        table = rows(range(3000), vectors(points(3000)))
        for version in ("2.0", "2.2"):
            name = f"theirs_{version[-1]}"
            options = {"max_rows_per_file": 1000, "data_storage_version": version}
            lance.write_dataset(table, path(name), **options).delete("id % 5 = 0")
            create_index(name)
            self.check(name)

    def test_a_dimension_that_official_codes_cannot_have(self):
        create("odd", vectors(points(1000, 21)))
        create_index("odd")
        self.check("odd", indexed=False)


def merge(name, table):
    dataset(name).merge_insert("id").when_matched_update_all().execute(table)


def retitle(name):
    ids = range(0, 1500, 2)
    merge(name, pa.table({"id": ids, "title": [f"merged {i}" for i in ids]}))


def move(name):
    merge(name, pa.table({"id": range(0, 900, 3), "v": vectors(points(300))}))


def in_place(change):
    """With an index on its key, a merge of some columns rewrites them where they are."""

    def run(name):
        dataset(name).create_scalar_index("id", "BTREE")
        change(name)

    return run


def swap_names(name):
    dataset(name).add_columns({"other": "concat('other ', id)"})
    dataset(name).alter_columns({"path": "title", "name": "former"})
    dataset(name).alter_columns({"path": "other", "name": "title"})


def optimise(name):
    # LanceDB 0.39 cannot write to a stable-id table that has a B-tree of pylance 15.
    if any(index.name == "id_idx" for index in dataset(name).describe_indices()):
        dataset(name).drop_index("id_idx")
    lancedb_table(name).optimize(cleanup_older_than=dt.timedelta(0))


CHANGES = {
    "delete": lambda name: dataset(name).delete("id % 3 = 1"),
    "title": lambda name: dataset(name).update({"title": "'new'"}, "id % 4 < 2"),
    "vector": lambda name: merge(name, rows(range(600), vectors(points(600)))),
    "merge_title": retitle,
    "merge_vector": move,
    "title_in_place": in_place(retitle),
    "vector_in_place": in_place(move),
    "rename": swap_names,
    "append": lambda name: dataset(name).insert(rows(range(5000, 5900), vectors(points(900)))),
    "compact": lambda name: dataset(name).optimize.compact_files(),
    "compact_later": lambda name: dataset(name).optimize.compact_files(defer_index_remap=True),
    "extend": lambda name: dataset(name).optimize.optimize_indices(),
    "optimise": optimise,
}


class OurSearch(Case):
    def check(self, name):
        table, method = dataset(name).to_table(), None
        for query in points(6):
            search = f"SELECT id, title FROM {name} ORDER BY v <-> '{literal(query)}' LIMIT 10"
            wanted = nearest(table, query).select(["id", "title"]).to_pylist()
            self.assertEqual(sql(search), [tuple(row.values()) for row in wanted])
            method = " ".join(line for (line,) in sql("EXPLAIN " + search))
        for reader, search in official_searches(name, "l2").items():
            found = search(query, 50)[1].select(["id", "title"]).to_pylist()
            self.assertEqual(found, wanted, reader)
        return method

    def setUp(self):
        sql("SET lancegate.recall = 1")

    def test_renamed_columns_stay_covered(self):
        create("renamed", vectors(points(1500)))
        create_index("renamed")
        query = points(1)[0]
        wanted = nearest(dataset("renamed").to_table(), query)["title"].to_pylist()
        # Old names pass to other columns, so the names inside the index would mislead.
        for old, new in {"v": "w", "title": "v", "id": "title"}.items():
            dataset("renamed").alter_columns({"path": old, "name": new})
        search = f"SELECT v FROM renamed ORDER BY w <-> '{literal(query)}' LIMIT 10"
        self.assertEqual([title for (title,) in sql(search)], wanted)
        self.assertIn("Covered", str(sql("EXPLAIN " + search)))
        search = {"column": "w", "q": query, "k": 10, "nprobes": PROBES}
        found = dataset("renamed").to_table(nearest=search | {"refine_factor": 50})
        self.assertEqual(found["v"].to_pylist(), wanted)

    def test_after_official_changes(self):
        histories = [
            "delete title vector append extend compact extend",
            "merge_title merge_vector compact rename",
            "title_in_place compact title optimise",
            "vector_in_place append optimise",
            "compact title_in_place compact",
            "compact vector_in_place delete optimise",
            "rename compact",
        ]
        for stable in (False, True):
            more = [] if stable else ["delete compact_later title"]
            for number, history in enumerate(histories + more):
                name = f"history_{number}_{stable:d}"
                table = rows(range(1500), vectors(points(1500)))
                options = {"max_rows_per_file": 500, "enable_stable_row_ids": stable}
                lance.write_dataset(table, path(name), **options)
                create_index(name)
                self.assertIn("Covered", self.check(name))
                for step, change in enumerate(history.split()):
                    with self.subTest(history=history, stable=stable, step=step):
                        CHANGES[change](name)
                        plan = self.check(name)
                        if history.startswith("delete title") and step < 5:
                            self.assertIn("Covered", plan)


main()
