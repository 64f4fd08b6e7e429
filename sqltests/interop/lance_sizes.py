"""Our data files are about as small as pylance's, and official readers undo every compression in them.

The folder holds the TPC-H tables as pylance wrote them.
"""

import re
from pathlib import Path

import lance
import lance_shapes
import pyarrow as pa
from lance.file import LanceFileReader
from lance_common import VERSIONS, Case, dataset, lancedb_table, main, path, sql

MAX_RATIO = 1.2
TPCH = ["customer", "lineitem", "orders", "part", "partsupp", "supplier"]
SINCE_2_1 = {"InlineBitpacking", "OutOfLineBitpacking", "Rle", "dictionary: Some", "Fsst", "Zstd", "ConstantLayout"}
ENCODINGS = {
    "2.0": {"Dictionary"},
    "2.1": SINCE_2_1,
    "2.2": SINCE_2_1 | {"Lz4", "inline_value: Some"},
}


def data_files(name):
    return list(Path(path(name), "data").iterdir())


def size(name):
    return sum(file.stat().st_size for file in data_files(name))


def encodings(name):
    columns = LanceFileReader(str(data_files(name)[0])).metadata().columns
    described = " ".join(page.encoding for column in columns for page in column.pages)
    return set(re.findall("|".join(set().union(*ENCODINGS.values())), described))


class Sizes(Case):
    def rewrite(self, official, table, version):
        """Has the gateway copy a table, checks the copy with both official readers, and returns its name."""
        ours = f"{official}_ours"
        lance.write_dataset(table.schema.empty_table(), path(ours), data_storage_version=version)
        sql(f"INSERT INTO {ours} SELECT * FROM {official}")
        rows = [*range(0, len(table) - 1, 997), len(table) - 1]
        self.assertTrue(dataset(ours).to_table().equals(table))
        self.assertTrue(dataset(ours).take(rows).equals(table.take(rows)))
        self.assertTrue(lancedb_table(ours).to_arrow().equals(table))
        print(f"{official:28} {size(ours):9} bytes, {size(ours) / size(official):.2f} of pylance's")
        self.assertLessEqual(size(ours), MAX_RATIO * size(official))
        return ours

    def test_each_kind_of_column(self):
        shapes = lance_shapes.shapes()
        for version in VERSIONS:
            used = set()
            for kind, column in shapes.items():
                if version == "2.0" and kind == "absent_structs":  # which that version cannot hold
                    continue
                with self.subTest(version=version, kind=kind):
                    name, table = f"{kind}_{version.replace('.', '_')}", pa.table({"c": column})
                    lance.write_dataset(table, path(name), data_storage_version=version)
                    ours = self.rewrite(name, table, version)
                    used |= encodings(ours)
                    if version == "2.2" and kind.startswith("same_"):
                        self.assertLess(size(ours), 400)
            self.assertEqual(used, ENCODINGS[version])

    def test_tpch(self):
        for name in TPCH:
            with self.subTest(table=name):
                self.rewrite(name, dataset(name).to_table(), dataset(name).data_storage_version)


main()
