"""Usage: lance_history.py URL LAKE holds the history functions to tables that pylance writes."""

import datetime
import sys
import unittest
from pathlib import Path

import lance
import psycopg
import pyarrow as pa

url, lake = sys.argv[1], Path(sys.argv[2])
connection = psycopg.connect(url, autocommit=True)
VERSIONS = ["_row_created_at_version", "_row_last_updated_at_version"]


def rows(ids: range, name: str) -> pa.Table:
    return pa.table({"id": pa.array(ids, pa.int64()), "name": [name] * len(ids), "other": [0] * len(ids)})


def ids(query: str, *args: object) -> list[int]:
    return sorted(row[0] for row in connection.execute(query, args or None))


def make(name: str, is_stable: bool) -> lance.LanceDataset:
    path = str(lake / f"{name}.lance")
    lance.write_dataset(rows(range(4), "a"), path, enable_stable_row_ids=is_stable)
    table = lance.write_dataset(rows(range(4, 8), "b"), path, mode="append")
    table.delete("id = 5")
    table.update({"name": "'c'"}, where="id = 1")
    return table


class History(unittest.TestCase):
    def test_stable_row_ids(self) -> None:
        table = make("stable", True)
        table.merge_insert("id").when_matched_update_all().when_not_matched_insert_all().execute(rows(range(7, 9), "d"))
        table.merge_insert("id").when_matched_update_all().execute(rows(range(2, 3), "e").drop_columns("other"))
        table.optimize.compact_files()
        official = [tuple(row.values()) for row in table.to_table(columns=["id", *VERSIONS]).to_pylist()]
        self.assertCountEqual(connection.execute(f"SELECT id, {', '.join(VERSIONS)} FROM stable").fetchall(), official)
        self.assertEqual(ids("SELECT id FROM changes('stable', 2)"), [1, 2, 7, 8])
        self.assertEqual(ids("SELECT id FROM changes('stable', 1, 4)"), [1, 4, 6, 7])
        self.assertEqual(ids("SELECT id FROM changes('stable', 2, NULL, true) WHERE _deleted"), [5])
        fourth = connection.execute("SELECT committed_at FROM commits('stable') WHERE cursor = '4'").fetchall()[0][0]
        self.assertEqual(ids("SELECT id FROM stable WHERE _commit_time > %s", fourth), [2, 7, 8])
        self.assertEqual(ids("SELECT id FROM changes('stable', %s)", fourth), [2, 7, 8])
        table.cleanup_old_versions(older_than=datetime.timedelta(0))
        connection.execute("INSERT INTO stable (id) VALUES (9)")
        self.assertEqual(ids("SELECT id FROM changes('stable', 4)"), [2, 7, 8, 9])
        self.assertEqual(ids("SELECT id FROM stable WHERE _commit_time > now()"), [])
        for query in ("as_of('stable', 4)", "changes('stable', 1, 4)", "stable WHERE _commit_time > '2020-01-01'"):
            with self.assertRaisesRegex(psycopg.errors.UndefinedObject, f"oldest readable .* is {table.version}"):
                ids(f"SELECT id FROM {query}")

    def test_without_stable_row_ids(self) -> None:
        table = make("plain", False)
        self.assertEqual(ids("SELECT id FROM as_of('plain', 3)"), [0, 1, 2, 3, 4, 6, 7])
        self.assertEqual(ids("SELECT id FROM changes('plain', 1)"), [1, 4, 6, 7])
        self.assertEqual(ids("SELECT id FROM changes('plain', 2, 3, true) WHERE _deleted"), [5])
        table.merge_insert("id").when_matched_update_all().execute(rows(range(2, 3), "e").drop_columns("other"))
        table.optimize.compact_files()
        for query in (
            "changes('plain', 5)",
            "changes('plain', 2, 4, true)",
            f"plain WHERE {VERSIONS[0]} > 1",
            "plain WHERE _commit_time < now()",
        ):
            with self.assertRaisesRegex(psycopg.errors.ObjectNotInPrerequisiteState, "no stable row ids"):
                ids(f"SELECT id FROM {query}")
        try:
            self.assertEqual(ids("SELECT id FROM changes('plain', 4, 5)"), [2])
        except psycopg.errors.ObjectNotInPrerequisiteState as refusal:
            self.assertIn("updated in place", str(refusal))


unittest.main(argv=sys.argv[:1])
