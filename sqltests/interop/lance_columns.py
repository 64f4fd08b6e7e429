"""Seeded columns of every type, shaped to make official writers use each encoding."""

import datetime as dt
import json
import random
import uuid
from decimal import Decimal

import pyarrow as pa

T = pa.types
WORDS = ["red", "green", "größe", "東京", "lake", "vector", "", 'a "b"\\', "{x,y}"]
EPOCH = dt.datetime(2020, 2, 29, tzinfo=dt.UTC).replace(tzinfo=None)
POINT = pa.struct([("x", pa.float64()), ("label", pa.string())])

SCALARS = [
    *(pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64()),
    *(pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()),
    *(pa.float16(), pa.float32(), pa.float64()),
    *(pa.string(), pa.large_string(), pa.binary(), pa.large_binary(), pa.binary(5)),
    *(pa.date32(), pa.date64(), pa.time32("s"), pa.time32("ms"), pa.time64("us")),
    *(pa.timestamp("s"), pa.timestamp("ms"), pa.timestamp("us", "UTC")),
    *(pa.timestamp("ns"), pa.duration("ms"), pa.duration("us")),
    *(pa.decimal128(9, 2), pa.decimal128(38, 10), pa.decimal256(60, 5)),
    *(pa.json_(), pa.uuid(), pa.binary(300)),
    pa.dictionary(pa.int32(), pa.string()),
    pa.dictionary(pa.int16(), pa.int64()),
]
NESTED = [
    *(pa.list_(t) for t in (pa.int32(), pa.string(), pa.bool_(), pa.float32(), POINT)),
    pa.large_list(pa.int64()),
    pa.list_(pa.large_string()),
    pa.list_(pa.struct([("in", pa.list_(POINT)), ("v", pa.list_(pa.int8(), 2))])),
    pa.list_(pa.binary(300)),
    pa.list_(pa.list_(pa.list_(pa.int16()))),
    pa.list_(pa.list_(pa.float32(), 3)),
    pa.list_(pa.list_(pa.float32(), 70)),
    pa.list_(pa.int32(), 3),
    pa.list_(pa.float64(), 40),
    pa.list_(pa.float32(), 4),
    pa.list_(pa.float32(), 70),
    pa.list_(pa.float16(), 9),
    POINT,
    pa.struct([("p", POINT), ("ps", pa.list_(POINT)), ("at", pa.timestamp("us"))]),
    pa.struct([("d", pa.decimal128(20, 3)), ("b", pa.binary()), ("on", pa.date32())]),
]
SINCE_2_2 = [
    pa.map_(pa.string(), pa.int32()),
    pa.map_(pa.string(), pa.list_(POINT)),
    pa.list_(pa.map_(pa.string(), pa.string())),
]


def kinds(version):
    return SCALARS + NESTED + (SINCE_2_2 if version == "2.2" else [])


class Maker:
    def __init__(self, seed, version, nulls):
        self.random, self.version, self.nulls = random.Random(seed), version, nulls

    def value(self, kind):
        storable = self.version != "2.0" or not T.is_struct(kind)
        if storable and self.random.random() < self.nulls:
            return None
        return self.present(kind)

    def present(self, kind):
        r = self.random
        if T.is_struct(kind):
            return {f.name: self.value(f.type) for f in kind}
        if T.is_map(kind):
            return [(k, self.value(kind.item_type)) for k in WORDS[: r.randrange(4)]]
        if T.is_fixed_size_list(kind):
            item = self.present if T.is_floating(kind.value_type) else self.value
            return [item(kind.value_type) for _ in range(kind.list_size)]
        if T.is_nested(kind):
            return [self.value(kind.value_type) for _ in range(r.randrange(4))]
        if T.is_dictionary(kind):
            return r.choice(WORDS) if T.is_string(kind.value_type) else r.randrange(9)
        if T.is_temporal(kind):
            return self.temporal(kind)
        return self.scalar(kind)

    def temporal(self, kind):
        step = {"s": 10**6, "ms": 1000}.get(getattr(kind, "unit", ""), 1)
        span = dt.timedelta(microseconds=self.random.randrange(-(10**15), 10**15))
        span -= dt.timedelta(microseconds=span.microseconds % step)
        if T.is_duration(kind):
            return span
        if T.is_timestamp(kind):
            return EPOCH + span
        return (EPOCH + span).date() if T.is_date(kind) else (EPOCH + span).time()

    def scalar(self, kind):
        r = self.random
        if isinstance(kind, pa.JsonType):
            items = [r.randrange(-(2**40), 2**40), 2.5, None, True, {}, r.choice(WORDS)]
            return json.dumps({"n": r.randrange(300), "items": r.sample(items, 3)})
        if isinstance(kind, pa.UuidType):
            return uuid.UUID(int=r.getrandbits(128)).bytes
        if T.is_boolean(kind):
            return r.random() < 0.3
        if T.is_integer(kind):
            bias = 2 ** (kind.bit_width - 1) * T.is_signed_integer(kind)
            return r.getrandbits(kind.bit_width) - bias
        if T.is_floating(kind):
            return r.randrange(-1000, 1000) / 8
        if T.is_decimal(kind):
            limit = 10**kind.precision
            return Decimal(f"{r.randrange(1 - limit, limit)}e-{kind.scale}")
        if T.is_fixed_size_binary(kind):
            return r.randbytes(kind.byte_width)
        if T.is_string(kind) or T.is_large_string(kind):
            return " ".join(r.choices(WORDS, k=r.randrange(12)))
        return r.randbytes(r.randrange(20))


def array(values, kind):
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, pa.array(values, kind.storage_type))
    return pa.array(values, kind)


def table(kinds, version, rows, shape="sparse", first=0):
    """Returns a column of each kind, beside a row number and a vector that holds it."""
    nulls = {"dense": 0, "constant": 0, "absent": 1, "thin": 0.55}.get(shape, 0.2)
    maker, ids = Maker(first, version, nulls), range(first, first + rows)
    columns = {
        "id": pa.array(ids, pa.int32()),
        "place": pa.array([[i % 97, i / 1024] for i in ids], pa.list_(pa.float32(), 2)),
    }
    run = {"constant": rows, "runs": 150, "gaps": rows}.get(shape, 1)
    for number, kind in enumerate(kinds):
        make = maker.present if shape == "gaps" else maker.value
        values = [make(kind) for _ in range(0, rows, run)]
        values = [values[i // run] for i in range(rows)]
        if shape == "gaps" and not (version == "2.0" and T.is_struct(kind)):
            values[::3] = [None] * len(values[::3])
        name = "".join(c if c.isalnum() else "_" for c in str(kind))
        columns[f"c{number}_{name[:40]}"] = array(values, kind)
    return pa.table(columns)
