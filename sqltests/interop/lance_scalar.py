"""Btree and bitmap indexes serve whichever side built them."""

import datetime as dt
from decimal import Decimal

import lance
import pyarrow as pa
from lance_common import Case, dataset, main, path, sql

ROWS = 10000
# Both sides read these alike.
CONDITIONS = [
    "i = 77",
    "i BETWEEN 14 AND 20",
    "i IS NULL",
    "u > 9223372036854775807",
    "f = 2.5",
    "t = 'key 12'",
    "t IN ('key 1', 'key 399')",
    "n = 1.25",
    "d = date '2020-01-03'",
    "b",
]
GATEWAY_CONDITIONS = ["f = 'NaN'", "f > 1e9", "f = 0", "ns = '1970-01-01 00:00:00.000001'", "u = -1"]


def rows(start, end):
    def column(value, kind):
        return pa.array([None if g % 503 == 9 else value(g) for g in range(start, end)], kind)

    odd = [float("nan"), -float("nan"), -0.0, 0.0]
    return pa.table(
        {
            "id": range(start, end),
            "i": column(lambda g: g * 7 % 1000, pa.int32()),
            "u": column(lambda g: 2**63 + g if g % 400 == 0 else g % 100, pa.uint64()),
            "f": column(lambda g: odd[g % 600] if g % 600 < 4 else g % 600 - 20.5, pa.float64()),
            "t": column(lambda g: f"key {g % 400}", pa.string()),
            "n": column(lambda g: Decimal(g % 300 - 9) / 4, pa.decimal128(9, 2)),
            "d": column(lambda g: dt.date(2020, 1, 1) + dt.timedelta(g % 300), pa.date32()),
            "b": column(lambda g: g % 300 == 0, pa.bool_()),
            "ns": column(lambda g: g % 900 * 300 - 3000, pa.timestamp("ns")),
        }
    )


def create(name, stable):
    data = rows(0, ROWS)
    lance.write_dataset(data, path(name), max_rows_per_file=4000, enable_stable_row_ids=stable)
    return data.column_names[1:]


class Scalar(Case):
    def check(self, name, served):
        for condition in CONDITIONS + GATEWAY_CONDITIONS:
            query = f"SELECT id FROM {name} WHERE {condition}"
            # No index serves a condition that reads two columns at once.
            expected = sorted(sql(f"SELECT id FROM {name} WHERE CASE WHEN id >= 0 THEN {condition} END"))
            self.assertEqual(sorted(sql(query)), expected, query)
            if served:
                self.assertIn("Index Scan", sql("EXPLAIN " + query)[0][0], query)
            if condition in CONDITIONS:
                scanner = dataset(name).scanner(columns=["id"], filter=condition)
                self.assertEqual(sorted((i,) for i in scanner.to_table()["id"].to_pylist()), expected, query)
                if served:
                    self.assertIn("ScalarIndexQuery", scanner.explain_plan(), query)

    def churn(self, name, stable):
        self.check(name, served=True)
        sql(f"UPDATE {name} SET i = 77 WHERE i = 20")
        dataset(name).update({"t": "'key 12'"}, "i = 15")
        dataset(name).delete("id % 11 = 0")
        lance.write_dataset(rows(ROWS, ROWS + 700), path(name), mode="append")
        self.check(name, served=True)
        dataset(name).optimize.optimize_indices(num_indices_to_merge=0)
        self.check(name, served=True)
        dataset(name).optimize.compact_files(defer_index_remap=not stable)
        self.check(name, served=False)
        lance.write_dataset(rows(0, 10), path(name), mode="append")
        self.check(name, served=False)
        dataset(name).optimize.optimize_indices()
        self.check(name, served=False)
        sql(f"OPTIMIZE {name}")
        self.check(name, served=False)

    def test_official_indexes(self):
        for kind in "BTREE", "BITMAP":
            for stable in False, True:
                name = f"theirs_{kind}_{stable}".lower()
                for column in create(name, stable):
                    dataset(name).create_scalar_index(column, kind)
                self.churn(name, stable)

    def test_our_indexes(self):
        for kind in "btree", "bitmap":
            for stable in False, True:
                name = f"ours_{kind}_{stable}".lower()
                for column in create(name, stable):
                    sql(f"CREATE INDEX ON {name} USING {kind} ({column})")
                self.churn(name, stable)
                self.check(name, served=True)


main()
