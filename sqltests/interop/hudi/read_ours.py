"""Usage: read_ours.py URL LAKE has the hudi package read the tables that a gateway writes."""

import datetime
import decimal
import sys
import unittest
import uuid
from pathlib import Path

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
from hudi import HudiReadOptions, HudiTable

url, lake = sys.argv[1], Path(sys.argv[2])
connection = psycopg.connect(url, autocommit=True)
META = [
    "_hoodie_commit_time",
    "_hoodie_commit_seqno",
    "_hoodie_record_key",
    "_hoodie_partition_path",
    "_hoodie_file_name",
]


def read(name: str, options: HudiReadOptions | None = None) -> list[dict[str, object]]:
    batches = HudiTable(str(lake / name)).read(options)
    return sorted((row for batch in batches for row in batch.to_pylist()), key=lambda row: row["id"])


class ReadOurs(unittest.TestCase):
    def test_types(self) -> None:
        columns = {
            "id int NOT NULL": (1, 1),
            "small smallint": (2, 2),
            "big bigint": (2**40, 2**40),
            "f real": (0.5, 0.5),
            "d float8": (0.1, 0.1),
            "flag boolean": (True, True),
            "t varchar(9)": ("é", "é"),
            "b bytea": (b"\0\1", b"\0\1"),
            "n numeric(12, 3)": (decimal.Decimal("-1.250"),) * 2,
            "day date": (datetime.date(2025, 1, 2),) * 2,
            "at timestamptz": (datetime.datetime(2025, 1, 2, 3, 4, 5, 6, datetime.UTC),) * 2,
            "wall timestamp": (datetime.datetime(2025, 1, 2), datetime.datetime(2025, 1, 2, tzinfo=datetime.UTC)),
            "u uuid": (uuid.UUID(int=7), uuid.UUID(int=7).bytes),
            "j jsonb": ('{"a": 1}', '{"a": 1}'),
            "tags text[]": (["a", None], ["a", None]),
            "v vector(2)": ("[1,2]", [1.0, 2.0]),
        }
        connection.execute(f"CREATE TABLE typed ({', '.join(columns)}) USING hudi")
        self.assertEqual(read("typed"), [])
        connection.execute(
            f"INSERT INTO typed VALUES ({', '.join(['%s'] * len(columns))})", [given for given, _ in columns.values()]
        )
        connection.execute("INSERT INTO typed (id) VALUES (2)")
        full, empty = (list(row.values())[len(META) :] for row in read("typed"))
        self.assertEqual(full, [stored for _, stored in columns.values()])
        self.assertEqual(empty, [2] + [None] * (len(columns) - 1))

    def test_modes(self) -> None:
        for mode, filled in {"all": META, "commit_time_only": META[:1], "none": []}.items():
            name = f"mode_{mode}"
            connection.execute(
                f"CREATE TABLE {name} (id int, city text) PARTITION BY LIST (city) USING hudi WITH (meta_fields = '{mode}')"
            )
            connection.execute(f"INSERT INTO {name} VALUES (1, 'Oslo'), (2, 'São Paulo'), (3, NULL)")
            with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                copy.write_row((4, "Oslo"))
            self.assertEqual(
                [(row["id"], row["city"]) for row in read(name)],
                [(1, "Oslo"), (2, "São Paulo"), (3, None), (4, "Oslo")],
            )
            files = pa.concat_tables(pq.ParquetFile(path).read() for path in (lake / name).rglob("*.parquet"))
            self.assertEqual(
                [files[column].null_count for column in META], [0 if column in filled else 4 for column in META]
            )

    def test_history(self) -> None:
        connection.execute("CREATE TABLE steps USING hudi AS SELECT 0 AS id")
        for step in (1, 2):
            connection.execute("INSERT INTO steps VALUES (%s)", [step])
        commits = connection.execute("SELECT commit_time, cursor FROM commits('steps')").fetchall()
        timeline = HudiTable(str(lake / "steps")).get_timeline()
        self.assertEqual(
            [instant.timestamp for instant in timeline.get_completed_commits()], [time for time, _ in commits]
        )
        self.assertEqual(
            [row["id"] for row in read("steps", HudiReadOptions().with_as_of_timestamp(commits[1][1]))], [0, 1]
        )


unittest.main(argv=sys.argv[:1])
