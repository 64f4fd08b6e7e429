"""Reads through SQL what pylance writes, and compares value by value."""

import random
from pathlib import Path

import lance
import lance_columns as columns
import numpy as np
import psycopg
import pyarrow as pa
from lance_common import FOLDER, VERSIONS, Case, dataset, main, path, sql, vectors


def write(name, table, version, **options):
    return lance.write_dataset(table, path(name), data_storage_version=version, **options)


class Read(Case):
    def check(self, name, table):
        """Reads by scan, by a selective filter, and by the addresses of a search's hits."""
        table = table.sort_by("id")
        ids = table["id"].to_numpy()
        self.served(name, table)
        rows = sorted({0, len(ids) - 1, *range(5, len(ids), len(ids) // 7 + 1)})
        listed = ",".join(str(ids[row]) for row in rows)
        self.served(name, table, f"WHERE id IN ({listed}) ORDER BY id", rows)
        if "place" in table.column_names:
            nearest = np.argsort(np.hypot(ids % 97 - 40.3, ids / 1024))[:9]
            self.served(name, table, "ORDER BY place <-> '[40.3,0]' LIMIT 9", nearest)

    def test_every_type_in_every_shape(self):
        shapes = {"sparse": 1100, "dense": 300, "runs": 1100}
        shapes |= {"constant": 120, "gaps": 120, "absent": 120}
        for version in VERSIONS:
            for shape, rows in shapes.items():
                name = f"{shape}_{version[-1]}"
                with self.subTest(table=name):
                    table = columns.table(columns.kinds(version), version, rows, shape)
                    write(name, table, version)
                    self.check(name, table)

    def test_pages_of_a_few_rows(self):
        """Few rows give each mix of NULL and empty layers a page of its own."""
        for version in VERSIONS:
            name, kinds = f"thin_{version[-1]}", columns.kinds(version)
            table = columns.table(kinds, version, 60, "thin")
            write(name, table, version, max_rows_per_file=2)
            self.served(name, table)

    def test_branches_and_clones(self):
        table = columns.table([pa.string()], "2.2", 30)
        data = write("trunk", table[:20], "2.2")
        data.shallow_clone(path("clone"), 1).insert(table[20:])
        self.check("clone", table)
        data.create_branch("side").insert(table[20:])
        data.tags.create("tip", ("side", 2))
        self.check("trunk@tip", table)
        self.check("trunk", table[:20])

    def test_branches_and_tags_as_schemas(self):
        data = write("forked", pa.table({"id": [1]}), "2.2")
        data.create_branch("trial").insert(pa.table({"id": [20]}))
        data.create_branch("team/idea", ("trial", 2)).insert(pa.table({"id": [300]}))
        data.tags.create("v1.0", ("trial", 2))
        data.checkout_version(("trial", 2)).insert(pa.table({"id": [4000]}))
        sql("INSERT INTO forked VALUES (50000)")
        totals = {"main": 50001, "trial": 4021, "team/idea": 321, "v1.0": 21, "public@trial": 4021}
        for ref, total in totals.items():
            with self.subTest(ref=ref):
                self.assertEqual(sql(f'SELECT sum(id) FROM "{ref}".forked'), [(total,)])
                with self.assertRaises(psycopg.errors.ReadOnlySqlTransaction):
                    sql(f'INSERT INTO "{ref}".forked VALUES (0)')
        self.assertEqual(sql("SELECT sum(id) FROM as_of('trial.forked', 2)"), [(21,)])
        self.assertEqual(sql("SELECT max(cursor) FROM commits('trial.forked')"), [("3",)])
        definitions = Path(FOLDER, "_lakefs_tables")
        definitions.mkdir()
        (definitions / "t.yaml").write_text("{name: tried, type: lance, path: forked.lance/tree/trial}")
        self.assertEqual(sql("SELECT sum(id) FROM tried"), [(4021,)])
        with self.assertRaises(psycopg.errors.ReadOnlySqlTransaction):
            sql("VACUUM tried")
        data.branches.delete("team/idea")
        for ref in ("team/idea", "team", "trial/../trial"):
            with self.assertRaises(psycopg.errors.UndefinedTable):
                sql(f'SELECT * FROM "{ref}".forked')

    def test_fixed_size_lists_of_structs_and_of_lists(self):
        kinds = [
            pa.list_(columns.POINT, 3),
            pa.struct([("pair", pa.list_(columns.POINT, 2)), ("n", pa.int8())]),
            pa.list_(pa.struct([("tags", pa.list_(pa.string()))]), 2),
            pa.list_(pa.list_(pa.int32(), 2), 3),
            pa.list_(pa.bool_(), 3),
        ]
        table = columns.table(kinds, "2.2", 700).append_column("n", pa.nulls(700))
        write("fixed", table, "2.2")
        self.check("fixed", table)

    def test_columns_of_many_pages_and_chunks(self):
        r, n = random.Random(1), 24_000
        table = columns.table([], "2.2", n)
        more = {
            "wide": [None if i % 9 == 0 else r.randbytes(800) for i in range(n)],
            "pieces": [[r.randbytes(120)] * (i % 7) if i % 5 else None for i in range(n)],
            "text": [" ".join(r.choices(columns.WORDS, k=90)) for _ in range(n)],
            "long": [list(range(70_000 * (i % 9001 == 5))) for i in range(n)],
            "rare": [[1] if i % 20_000 == 7 else None for i in range(n)],
            "packed": [r.randrange(1000) if i % 3000 else None for i in range(n)],
            "few": [r.randrange(20) * 10**12 for _ in range(n)],
            "huge": ["lake " * (20_000 if i == 5 else 60) for i in range(n)],
        }
        for column, values in more.items():
            table = table.append_column(column, pa.array(values))
        for version in VERSIONS:
            name = f"pages_{version[-1]}"
            batches = pa.Table.from_batches(table.to_batches(1000))
            data = write(name, batches, version).get_fragments()[0].data_files()[0]
            file = lance.file.LanceFileReader(f"{path(name)}/data/{data.path}")
            self.assertGreater(max(len(c.pages) for c in file.metadata().columns), 1)
            self.check(name, table)

    def test_compression_and_packing_on_request(self):
        kinds = [pa.int64(), pa.float32(), pa.string(), pa.binary(), pa.list_(pa.int32())]
        for version in VERSIONS[1:]:
            table = columns.table(kinds, version, 3000)
            for label, settings in {
                "zstd": {"compression": "zstd", "bss": "on"},
                "lz4": {"compression": "lz4"},
                "none": {"compression": "none"},
                "zip": {"structural-encoding": "fullzip"},
            }.items():
                metadata = {f"lance-encoding:{k}": v for k, v in settings.items()}
                schema = pa.schema(f.with_metadata(metadata) for f in table.schema)
                write(f"{label}_{version[-1]}", table.cast(schema), version)
                self.check(f"{label}_{version[-1]}", table)
        for version in VERSIONS:
            last = pa.string() if version == "2.2" else pa.int16()
            kind = pa.struct([("a", pa.int64()), ("b", last)])
            table = columns.table([kind], version, 500, "dense")
            packed = table.schema[2].with_metadata({"packed": "true"})
            schema = table.schema.set(2, packed)
            write(f"packed_{version[-1]}", table.cast(schema), version)
            self.check(f"packed_{version[-1]}", table)

    def test_blobs(self):
        sizes = [10, 0, None, 3000, 100_000, 5 << 20, None, 7]
        blobs = [n if n is None else random.Random(n).randbytes(n) for n in sizes]
        base = columns.table([], "2.2", len(blobs))
        plain = base.append_column("b", pa.array(blobs, pa.large_binary()))
        marked = plain.schema[2].with_metadata({"lance-encoding:blob": "true"})
        for version in VERSIONS:
            table = plain.cast(plain.schema.set(2, marked))
            if version == "2.2":
                table = base.append_column(lance.blob_field("b"), lance.blob_array(blobs))
            write(f"blobs_{version[-1]}", table, version)
            self.check(f"blobs_{version[-1]}", plain)

    def test_evolved_and_rewritten_tables(self):
        for version in VERSIONS:
            for stable in (False, True):
                name = f"evolved_{version[-1]}_{stable:d}"
                table = columns.table([pa.int32(), pa.string(), columns.POINT], version, 600)
                table = table.rename_columns(["id", "place", "n", "s", "point"])
                data = write(name, table, version, max_rows_per_file=250, enable_stable_row_ids=stable)
                data.add_columns({"twice": "id * 2"})
                data.add_columns(pa.field("later", pa.list_(columns.POINT)))
                data.add_columns(pa.field("embedding", pa.list_(pa.float32(), 3)))
                data.alter_columns({"path": "n", "name": "m", "data_type": pa.int64()})
                data.drop_columns(["s", "point.x"])
                data.delete("id % 7 = 3")
                self.check(name, data.to_table())
                data.update({"twice": "-1"}, "id % 10 = 1")
                ids = pa.array(range(0, 600, 7), pa.int32())
                part = pa.table({"id": ids, "embedding": vectors(np.ones((len(ids), 3)))})
                data.merge_insert("id").when_matched_update_all().execute(part)
                self.check(name, dataset(name).to_table())
                dataset(name).optimize.compact_files()
                self.check(name, dataset(name).to_table())


main()
