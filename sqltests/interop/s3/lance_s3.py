"""The gateway and official Lance share tables on S3. OTHER_GATEWAY is a second one."""

import os
from concurrent.futures import ThreadPoolExecutor

import lance
import numpy as np
import psycopg
import pyarrow as pa
from lance_common import DB, URL, Case, dataset, insist, literal, main, path, sql, vectors

POINTS = np.random.default_rng(1).normal(size=(3000, 32)).astype(np.float32)
ROWS = pa.table(
    {
        "id": range(len(POINTS)),
        "title": [f"größe {i}" for i in range(len(POINTS))],
        "v": vectors(POINTS),
    }
)


class Sharing(Case):
    def test_official_readers_open_our_table_and_index(self):
        name = '"our é+ table"'
        sql(f"CREATE TABLE {name} (id bigint, title text, v vector(32))")
        with DB.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in ROWS.to_pylist():
                copy.write_row([row["id"], row["title"], literal(row["v"])])
        sql(f"CREATE INDEX ON {name} USING ivf_rq (v vector_l2_ops) INCLUDE (id)")
        ours = dataset("our é+ table")
        ours.validate()
        self.same_tables(ours.to_table(), ROWS)
        nearest = {"column": "v", "q": POINTS[77], "k": 1, "refine_factor": 10}
        scanner = ours.scanner(columns=["id"], nearest=nearest)
        self.assertIn("ANN", scanner.explain_plan())
        self.assertEqual(scanner.to_table()["id"].to_pylist(), [77])
        search = f"SELECT id FROM {name} ORDER BY v <-> '{literal(POINTS[77])}' LIMIT 1"
        self.assertIn("Covered Vector Search", str(sql("EXPLAIN " + search)))
        self.assertEqual(sql(search), [(77,)])

    def test_we_read_an_official_table_through_its_changes(self):
        theirs = lance.write_dataset(ROWS, path("theirs"), max_rows_per_file=1000)
        self.served("theirs", ROWS)
        theirs.tags.create("first", 1)
        theirs.delete("id % 3 = 0")
        theirs.update({"title": "'changed'"}, where="id < 100")
        self.served("theirs", theirs.to_table())
        theirs.optimize.compact_files()
        self.served("theirs", dataset("theirs").to_table())
        self.served("theirs@first", ROWS)
        sql("DROP TABLE theirs")
        with self.assertRaises(ValueError):
            dataset("theirs")

    def test_two_gateways_and_pylance_append_at_once(self):
        each = 12
        sql("CREATE TABLE shared (id bigint)")

        def by_gateway(url, first):
            with psycopg.connect(url, autocommit=True) as gateway:
                for i in range(first, first + each):
                    gateway.execute("INSERT INTO shared VALUES (%s)", [i])
                    own = gateway.execute("SELECT FROM shared WHERE id = %s", [i])
                    self.assertEqual(own.rowcount, 1)

        def by_pylance(first):
            for i in range(first, first + each):
                insist(lance.write_dataset, pa.table({"id": [i]}), path("shared"), mode="append")

        with ThreadPoolExecutor(3) as pool:
            for writer in [
                pool.submit(by_gateway, URL, 0),
                pool.submit(by_gateway, os.environ["OTHER_GATEWAY"], each),
                pool.submit(by_pylance, 2 * each),
            ]:
                writer.result()
        shared, wanted = dataset("shared"), pa.table({"id": range(3 * each)})
        shared.validate()
        self.assertEqual(shared.version, 1 + 3 * each)
        self.same_tables(shared.to_table(), wanted)
        self.served("shared", wanted)


if __name__ == "__main__":
    main()
