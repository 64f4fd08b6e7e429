"""Loads files that pyarrow and NumPy wrote, and reads the tables with pylance. Usage: load_files.py PROGRAM"""

import datetime as dt
import gzip
import json
import subprocess
import sys
import tempfile
import unittest
import uuid
from decimal import Decimal
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

PROGRAM = sys.argv.pop(1)
MOMENT = dt.datetime(2024, 1, 31, 10, 0, 0, 250000, tzinfo=dt.UTC)


class LoadTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def attempt(self, *args):
        return subprocess.run([PROGRAM, "load", self.folder, "t", *args], capture_output=True, text=True, check=False)

    def load(self, *args):
        done = self.attempt(*args)
        self.assertEqual(done.returncode, 0, done.stderr)
        dataset = lance.dataset(self.folder / "t.lance")
        dataset.validate()
        return dataset.to_table()

    def parquet(self, columns, **options):
        path = self.folder / f"{uuid.uuid4()}.parquet"
        pq.write_table(pa.table(columns), path, **options)
        return path

    def test_parquet_keeps_the_values_of_each_type(self):
        samples = [
            (pa.bool_(), True),
            (pa.int8(), -128),
            (pa.uint32(), 2**32 - 1),
            (pa.uint64(), 2**64 - 1),
            (pa.float32(), 0.1),
            (pa.float64(), float("inf")),
            (pa.decimal128(9, 2), Decimal("-1.25")),
            (pa.decimal256(50, 1), Decimal(10**45)),
            (pa.string(), "Zoë"),
            (pa.large_string(), ""),
            (pa.dictionary(pa.int8(), pa.string()), "red"),
            (pa.large_binary(), b"\0\xff"),
            (pa.date32(), MOMENT.date()),
            (pa.time32("ms"), MOMENT.time()),
            (pa.timestamp("us", "Europe/Berlin"), MOMENT),
            (pa.timestamp("ms"), MOMENT.replace(tzinfo=None)),
            (pa.list_(pa.int32()), [1, None]),
            (pa.large_list(pa.large_string()), ["a"]),
            (pa.list_(pa.float32(), 2), [1.5, 2]),
            (pa.list_(pa.float32()), [1.5, 2]),
            (pa.list_(pa.float64()), [52.520008123, 13.4]),
            (pa.uuid(), uuid.UUID(int=7).bytes),
            (pa.null(), None),
        ]
        columns = {f"c{i}": pa.array([value, None, value], kind) for i, (kind, value) in enumerate(samples)}
        want = pa.table(columns).to_pylist()
        self.assertEqual(self.load(self.parquet(columns, row_group_size=2)).to_pylist(), want)
        packed = self.folder / "packed.parquet.gz"
        packed.write_bytes(gzip.compress(self.parquet(columns, compression="zstd").read_bytes()))
        self.assertEqual(self.load(packed).to_pylist(), want * 2)

    def test_nested_values_become_jsonb_and_durations_intervals(self):
        columns = {
            "s": pa.array([{"a": [1], "b": "x"}], pa.struct({"a": pa.list_(pa.int8()), "b": pa.large_string()})),
            "m": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int64())),
            "d": pa.array([1500], pa.duration("ms")),
        }
        [row] = self.load(self.parquet(columns)).to_pylist()
        self.assertEqual([json.loads(row["s"]), json.loads(row["m"])], [{"a": [1], "b": "x"}, {"k": 1}])
        self.assertEqual(row["d"], {"months": 0, "days": 0, "microseconds": 1_500_000})

    def test_many_batches_of_doubles_become_vectors(self):
        matrix = np.random.default_rng(1).normal(size=(40_000, 32))
        names = [f"row {i}" for i in range(len(matrix))]
        table = self.load(self.parquet({"name": names, "v": list(matrix)}))
        self.assertEqual(table["name"].to_pylist(), names)
        self.assertEqual(table.schema.field("v").type, pa.list_(pa.float32(), 32))
        np.testing.assert_array_equal(table["v"].combine_chunks().flatten(), matrix.astype("f4").ravel())

    def test_one_late_short_list_keeps_a_column_of_arrays(self):
        lists = [[1.0, 2.0]] * 30_000 + [[1.0]]
        self.assertEqual(self.load(self.parquet({"v": lists}))["v"].to_pylist(), lists)

    def test_nanoseconds_are_dropped_only_on_request(self):
        path = self.parquet({"at": pa.array([1000, 2001], pa.timestamp("ns"))})
        self.assertRegex(self.attempt(path).stderr, r'(?s)row 2, column "at".*--round')
        self.assertEqual(self.load(path, "--round")["at"].cast(pa.int64()).to_pylist(), [1, 2])

    def test_append_converts_to_an_official_table(self):
        schema = pa.schema({"id": pa.int16(), "note": pa.large_string(), "v": pa.list_(pa.float32(), 2)})
        lance.write_dataset(schema.empty_table(), self.folder / "t.lance")
        self.assertIn("out of range", self.attempt(self.parquet({"id": [1, 70_000]})).stderr)
        self.load(self.parquet({"V": [[1, 2]], "id": [1.0]}))
        table = self.load(self.parquet({"note": ["a"]}))
        self.assertEqual(table.to_pydict(), {"id": [1, None], "note": [None, "a"], "v": [[1, 2], None]})

    def test_npy(self):
        for kind in ["<f2", "<f4", ">f4", "<f8", "u1"]:
            with self.subTest(kind):
                self.setUp()
                matrix = np.arange(6).reshape(3, 2).astype(kind)
                np.save(self.folder / "a.npy", matrix)
                table = self.load(self.folder / "a.npy")
                self.assertEqual(table.to_pydict(), {"id": [0, 1, 2], "embedding": matrix.tolist()})

    def test_csv(self):
        path = self.folder / "a.csv"
        path.write_text("zip;price;day;v\r\n01234;1.234,5;31.01.2024;[1, 2]\r\n", encoding="utf-16")
        want = [{"zip": "01234", "price": 1234.5, "day": MOMENT.date(), "v": [1, 2]}]
        self.assertEqual(self.load(path).to_pylist(), want)


unittest.main()
