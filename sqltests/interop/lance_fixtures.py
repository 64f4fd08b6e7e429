"""Checks the tables of gen.mjs against the figures that it computed from its own model."""

import datetime as dt
import json
import math
from decimal import Decimal
from pathlib import Path

from lance_common import DB, FOLDER, Case, literal, main, sql

EXPECTED = {file.name.split(".")[0]: json.loads(file.read_text()) for file in Path(FOLDER).glob("*.expected.json")}
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


def modelled(column, value):
    """Returns a value as the model holds it, but with all integers as numbers."""
    if value is None:
        return None
    if column.type_display == "float4":
        return round(value * 8) / 8  # the model's are eighths, which the text rounds
    if isinstance(value, dt.datetime):
        return (value - EPOCH) // dt.timedelta(microseconds=1)
    if isinstance(value, dt.date):
        return (value - EPOCH.date()).days
    if isinstance(value, Decimal):
        return int(value.scaleb(column.scale))
    if isinstance(value, str) and value.startswith("["):
        return [round(x * 64) / 64 for x in json.loads(value)]
    if column.name == "attrs":
        return [{"key": k, "value": v} for k, v in sorted(value.items())]
    return value


def sampled(column, sample, like):
    if sample is None:
        return None
    if isinstance(like, bytes):
        return bytes.fromhex(sample["data"] if isinstance(sample, dict) else sample)
    if column == "attrs":
        return sorted(sample, key=lambda entry: entry["key"])
    return int(sample) if isinstance(like, int) else sample


class Fixtures(Case):
    def test_every_table_is_there(self):
        self.assertGreaterEqual(len(EXPECTED), 20)
        self.assertEqual(len(EXPECTED), len(list(Path(FOLDER).glob("*.lance"))))

    def test_rows_figures_and_samples(self):
        for name, expected in EXPECTED.items():
            with self.subTest(table=name):
                count = sql(f"SELECT count(*) FROM {name}")
                self.assertEqual(count, [(expected["rows"],)])
                cursor = DB.execute(f"SELECT * FROM {name} ORDER BY id")
                rows = cursor.fetchall()
                self.assertEqual(len(rows), expected["rows"])
                columns = {
                    column.name: [modelled(column, row[i]) for row in rows]
                    for i, column in enumerate(cursor.description if rows else [])
                }
                self.assertEqual(set(columns), set(expected["columns"]))
                for column, values in columns.items():
                    with self.subTest(column=column):
                        self.figures(values, expected["columns"][column])
                        for sample in expected["samples"]:
                            got = values[columns["id"].index(sample["id"])]
                            self.assertEqual(got, sampled(column, sample[column], got))

    def figures(self, values, figures):
        present = [value for value in values if value is not None]
        measures = {
            "nulls": lambda: len(values) - len(present),
            "sum": lambda: sum(present),
            "trues": lambda: sum(present),
            "items": lambda: sum(map(len, present)),
            "bytes": lambda: sum(len(v.encode() if isinstance(v, str) else v) for v in present),
        }
        for figure, wanted in figures.items():
            wanted = int(wanted) if isinstance(wanted, str) else wanted
            self.assertEqual(measures[figure](), wanted, figure)

    def test_tags(self):
        for tag, rows in EXPECTED["compacted_refs"]["tags"].items():
            ids = sql(f'SELECT id FROM "compacted_refs@{tag}"')
            self.assertEqual(len(ids), rows)

    def test_exact_neighbours(self):
        searches = {n: e["search"] for n, e in EXPECTED.items() if "search" in e}
        self.assertGreaterEqual(len(searches), 8)
        for name, search in searches.items():
            operator, as_lance = {
                "l2": ("<->", lambda d: d * d),
                "dot": ("<#>", lambda d: 1 + d),
                "cosine": ("<=>", lambda d: d),
            }[search["metric"]]
            with self.subTest(table=name):
                distance = f"vec {operator} '{literal(search['query'])}'"
                got = sql(f"SELECT id, {distance} FROM {name} ORDER BY 2 LIMIT 10")
                exact = {row["id"]: row["distance"] for row in search["exact"]}
                self.assertEqual([row[0] for row in got], list(exact))
                for row, d in got:
                    close = math.isclose(as_lance(d), exact[row], abs_tol=1e-3)
                    self.assertTrue(close, (row, d))


main()
