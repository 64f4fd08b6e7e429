"""Writes small files of one column each, in official encodings. Usage: SCRIPT FOLDER."""

import sys

import lance_columns as columns
import pyarrow as pa
from lance.file import LanceFileWriter

PACKED = pa.struct([("a", pa.int64()), ("b", pa.int16())])
SAMPLES = [
    (pa.array([None if i % 9 == 0 else i for i in range(1100)]), {}),
    (pa.array([i // 200 for i in range(1100)], pa.int32()), {}),
    (pa.array([i * 7 % 20 * 10**12 for i in range(1100)]), {}),
    (pa.array([columns.WORDS[i % 5] for i in range(300)]), {}),
    (pa.array([f"green lake number {i}" for i in range(1600)]), {}),
    (pa.array([f"{i}{' red lake' * 40}" if i % 4 else None for i in range(130)]), {}),
    (pa.array(["same", None] * 20), {}),
    (pa.array([[7] * (i % 3) for i in range(40)]), {}),
    (pa.array([None, []] * 20, pa.list_(pa.string())), {}),
    (pa.array(range(900), pa.float32()), {"compression": "zstd", "bss": "on"}),
    (pa.array([f"{i:0400}" for i in range(9)]), {"compression": "lz4"}),
    (pa.array([b"blob", None, b""], pa.large_binary()), {"blob": "true"}),
    (pa.array([{"a": i, "b": i} for i in range(9)], PACKED), {"packed": "true"}),
]
KINDS = [
    pa.json_(),
    pa.dictionary(pa.int32(), pa.string()),
    pa.list_(pa.float32(), 70),
    pa.list_(pa.list_(pa.int32(), 3)),
    pa.list_(pa.binary(300)),
    pa.map_(pa.string(), pa.list_(columns.POINT)),
    pa.list_(columns.POINT, 2),
]

for version in ("2.0", "2.2"):
    kinds = KINDS if version == "2.2" else KINDS[:-2]
    made = [(c, {}) for c in columns.table(kinds, version, 8).columns[2:]]
    for number, (values, settings) in enumerate(SAMPLES + made):
        if version == "2.2":
            settings = {k: v for k, v in settings.items() if k != "blob"}
        metadata = {f"lance-encoding:{k}": v for k, v in settings.items()}
        schema = pa.schema([pa.field("c", values.type, metadata=metadata)])
        name = f"{sys.argv[1]}/{version}-{number}"
        with LanceFileWriter(name, schema, version=version) as writer:
            writer.write_batch(pa.table([values], schema=schema))
