"""Official Lance beside builds in segments and shards. The variable PROGRAM names lancegate."""

import json
import os
import subprocess
from itertools import chain

import lance
import numpy as np
import pyarrow as pa
from lance_common import FOLDER, Case, dataset, literal, main, path, sql, vectors

RANDOM = np.random.default_rng(1)
ROWS, DIMENSION = 6000, 32


def step(name, *arguments):
    command = [os.environ["PROGRAM"], "index", name, FOLDER, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True)


def create(name, **options):
    values = RANDOM.normal(size=(ROWS, DIMENSION)).astype(np.float32)
    lance.write_dataset(
        pa.table({"id": range(ROWS), "v": vectors(values)}), path(name), max_rows_per_file=500, **options
    )
    return values


def build(name):
    statement = f"CREATE INDEX {name}_near ON {name} USING ivf_rq (v) INCLUDE (id)"
    plan = json.loads(step("plan", statement, "--segments=4").stdout)
    for segment in range(plan["segments"]):
        step("build", name, plan["plan"], str(segment + 1))
    return plan["plan"]


def in_shards(statement):
    answers = []
    for shard in ["1/3", "2/3", "3/3"]:
        sql(f"SET lancegate.shard = '{shard}'")
        answers.append(sql(statement))
    sql("RESET lancegate.shard")
    return answers


class Scale(Case):
    def both_find_the_nearest(self, name, query):
        wanted = [row[0] for row in sql(f"SELECT id FROM {name} ORDER BY (v <-> '{literal(query)}') + 0 LIMIT 10")]
        scanner = dataset(name).scanner(
            columns=["id", "_distance"],
            nearest={"column": "v", "q": query, "k": 10, "nprobes": 1000, "refine_factor": 100},
        )
        self.assertIn("ANNSubIndex", scanner.explain_plan())
        self.assertEqual(scanner.to_table()["id"].to_pylist(), wanted)
        sql("SET lancegate.recall = 1")
        found = in_shards(f"SELECT v <-> '{literal(query)}', id FROM {name} ORDER BY 1 LIMIT 10")
        self.assertEqual([row[1] for row in sorted(chain(*found))[:10]], wanted)
        sql("RESET lancegate.recall")

    def test_official_readers_search_what_a_plan_commits_after_their_writes(self):
        for name, stable in [("stable", True), ("addressed", False)]:
            with self.subTest(name):
                values = create(name, enable_stable_row_ids=stable)
                plan = build(name)
                dataset(name).delete("id < 500 OR id % 9 = 0")
                dataset(name).update({"id": "id + 10000"}, "id = 1000")
                self.assertEqual(step("commit", name, plan).stdout, "committed 4 segments\n")
                dataset(name).validate()
                for row in [3, 999, 1000, 5999]:
                    self.both_find_the_nearest(name, values[row])

    def test_a_segment_whose_rows_were_compacted_is_left_out(self):
        values = create("compacted", enable_stable_row_ids=True)
        plan = build("compacted")
        dataset("compacted").delete("id BETWEEN 5600 AND 5800")
        dataset("compacted").optimize.compact_files(target_rows_per_fragment=500)
        done = step("commit", "compacted", plan)
        self.assertEqual(done.stdout, "committed 3 segments\n")
        self.assertIn("segment 4 was left out", done.stderr)
        for row in [3, 5999]:
            self.both_find_the_nearest("compacted", values[row])

    def test_shards_search_an_official_index_in_their_own_rows(self):
        values = create("theirs")
        dataset("theirs").create_index("v", "IVF_SQ", num_partitions=16)
        dataset("theirs").delete("id % 10 = 0")
        search = "SELECT id FROM theirs ORDER BY (v <-> '" + literal(values[7]) + "') {} LIMIT 10"
        exact = in_shards(search.format("+ 0"))
        self.assertEqual([{row[0] // 2000 for row in shard} for shard in exact], [{0}, {1}, {2}])
        found = chain(*in_shards(search.format("")))
        self.assertGreaterEqual(len(set(found) & set(chain(*exact))), 24)
        sql("SET lancegate.probes = 16")
        self.assertEqual(in_shards(search.format("")), exact)
        self.assertIn("Built By: official Lance", str(in_shards("EXPLAIN " + search.format(""))[1]))
        sql("RESET lancegate.probes")


if __name__ == "__main__":
    main()
