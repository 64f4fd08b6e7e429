"""Seeded columns that are shaped like those of real tables."""

import inspect
import json
import pydoc_data.topics
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa

ROWS = 60_000
START = 1_700_000_000_000_000
# English prose and source code that come with Python.
PROSE = " ".join(" ".join(pydoc_data.topics.topics.values()).split())
CODE = inspect.getsource(inspect)
STATES = ["ordered", "paid", "packed", "shipped", "delivered", "returned", "cancelled"]


def shapes():
    """Returns the columns by name."""
    random = np.random.default_rng(1)
    ids = np.arange(ROWS)

    def below(limit, rows=ROWS):
        return random.integers(0, limit, rows)

    def often(values):
        return [values[i % len(values)] for i in random.zipf(1.3, ROWS)]

    def excerpts(text, longest, rows=ROWS):
        return [text[at : at + n] for at, n in zip(below(len(text), rows), below(longest, rows))]

    def holed(column, share):
        return pa.array([None if hole else v for v, hole in zip(column, random.random(len(column)) < share)])

    def lists(items, longest):
        ends = np.cumsum(below(longest + 1, len(items) // longest))
        return pa.ListArray.from_arrays(np.append(0, ends).astype(np.int32), items)

    def vectors(dimensions, rows):
        return pa.FixedSizeListArray.from_arrays(random.random(rows * dimensions, np.float32), dimensions)

    def money(cents):
        return pa.array([Decimal(int(c)) / 100 for c in cents], pa.decimal128(15, 2))

    words = sorted(set(PROSE.split()))
    uuids = [uuid.UUID(bytes=random.bytes(16)) for _ in ids]
    columns = {
        "sorted_ids": ids + 10**9,
        "foreign_keys": below(200_000),
        "repeated_keys": np.cumsum(below(4) == 0),
        "long_runs": ids // 5000,
        "hashes": below(2**63),
        "few_hashes": often(below(2**63, 500).tolist()),
        "small_integers": below(50).astype(np.int32),
        "signed_integers": (below(200) - 100).astype(np.int32),
        "signed_bigints": below(200) - 100,
        "smallints": below(1000).astype(np.int16),
        "rare_outliers": np.where(below(5000) == 0, 2**40, below(100)),
        "timestamps": pa.array(START + np.cumsum(below(10**6)), pa.timestamp("us", "UTC")),
        "batch_times": pa.array(START + ids // 700 * 10**8, pa.timestamp("us")),
        "dates": pa.array((8000 + below(2500)).astype(np.int32), pa.date32()),
        "flags": below(10) == 0,
        "measurements": random.normal(size=ROWS),
        "ratings": below(10) / 2,
        "float_prices": below(5000) / 100,
        "prices": money(below(10**7)),
        "discounts": money(below(11)),
        "uuids": pa.ExtensionArray.from_storage(pa.uuid(), pa.array([u.bytes for u in uuids], pa.binary(16))),
        "uuid_texts": [str(u) for u in uuids],
        "states": often(STATES),
        "sorted_states": sorted(often(STATES)),
        "letters": often("ANR"),
        "words": often(words),
        "serial_names": [f"Customer#{i:09}" for i in ids],
        "digits": [str(i * 7) for i in ids],
        "urls": [f"https://example.com/{a}/{b}?page={n}" for a, b, n in zip(often(STATES), often(words), below(9999))],
        "json_texts": [
            json.dumps({"id": int(i), "state": s, "tag": w}) for i, s, w in zip(ids, often(STATES), often(words))
        ],
        "sentences": excerpts(PROSE, 120),
        "wide_sentences": pa.array(excerpts(PROSE, 120), pa.large_string()),
        "paragraphs": excerpts(PROSE, 1500, 3000),
        "repeated_paragraphs": often(excerpts(PROSE, 5000, 40))[:3000],
        "source_code": excerpts(CODE, 6000, 1000),
        "documents": excerpts(PROSE, 100_000, 60),
        "one_document": [*excerpts(PROSE, 80), PROSE[:100_000]],
        "random_bytes": [random.bytes(n) for n in below(60)],
        "images": [random.bytes(n) for n in below(80_000, 40)],
        "few_nulls": holed(below(1000).tolist(), 0.01),
        "half_nulls": holed(below(1000).tolist(), 0.5),
        "sparse_integers": holed(below(10**6).tolist(), 0.99),
        "sparse_floats": holed(random.random(ROWS).tolist(), 0.95),
        "sparse_texts": holed(excerpts(PROSE, 80), 0.97),
        "sparse_flags": holed((below(2) == 0).tolist(), 0.9),
        "late_column": [None] * (ROWS // 2) + below(100, ROWS // 2).tolist(),
        "all_null": pa.nulls(ROWS, pa.string()),
        "same_integer": np.full(ROWS, 2024),
        "same_text": ["not yet reviewed"] * ROWS,
        "same_decimal": money([1999] * ROWS),
        "same_flag": [True] * ROWS,
        "same_empty_text": [""] * ROWS,
        "same_wide_text": pa.array(["{}"] * ROWS, pa.large_string()),
        "long_empty_runs": pa.array([[i] * (i % 9000 == 0) for i in range(ROWS)], pa.list_(pa.int32())),
        "absent_structs": pa.nulls(ROWS, pa.struct([("a", pa.list_(pa.int8())), ("b", pa.string())])),
        "few_uuids": pa.array(often([u.bytes for u in uuids[:300]]), pa.binary(16)),
        "some_documents": holed(["", *excerpts(PROSE, 100_000, 30), ""], 0.2),
        "listed_paragraphs": lists(holed(excerpts(PROSE, 4000, 600), 0.1), 3),
        "one_or_null": holed(["deleted"] * ROWS, 0.8),
        "empty_lists": pa.array([[]] * ROWS, pa.list_(pa.string())),
        "tags": lists(pa.array(often(words)), 4),
        "token_ids": lists(pa.array(below(50_000, 10 * ROWS).astype(np.int32)), 400),
        "rare_lists": holed(lists(pa.array(below(100, 3 * ROWS)), 3).to_pylist(), 0.95),
        "structs": holed([{"state": s, "count": int(n)} for s, n in zip(often(STATES), below(20))], 0),
        "short_vectors": vectors(8, ROWS),
        "vectors": vectors(128, 4000),
        "some_vectors": vectors(128, 4000).take(holed(range(4000), 0.1)),
        "three_rows": [1, 2, 3],
    }
    return {name: c if isinstance(c, pa.Array) else pa.array(c) for name, c in columns.items()}
