"""Rows with the values that readers get wrong."""

import datetime as dt
from decimal import Decimal
from typing import Any

import pyarrow as pa

NAN, INF = float("nan"), float("inf")
# Each needs escaping in a folder's name or in a URI, or looks like something else.
AWKWARD = ["a b", "a/b", "a=b", "50%", "%2F", "a+b", "é😀", "a:b#?", "null", None]


def every_type() -> Any:
    moments = [dt.datetime(1969, 12, 31, 23, 59, 59, 999999), dt.datetime(2024, 2, 29, 1, 2, 3, 456789)]
    moments += [dt.datetime(9999, 12, 31, 23, 59, 59, 999999)]
    point = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])
    columns = {
        "flag": ([False, True, True], pa.bool_()),
        "small": ([-(2**31), 0, 2**31 - 1], pa.int32()),
        "big": ([-(2**63), 2**53 + 1, 2**63 - 1], pa.int64()),
        "single": ([-1.5, NAN, 0.25], pa.float32()),
        "double": ([-INF, NAN, 0.1], pa.float64()),
        "price": ([Decimal("-0.01"), Decimal("1.10"), Decimal("9999999.99")], pa.decimal128(9, 2)),
        "wide": ([Decimal(-1), Decimal("12345678901234567.0123456789"), Decimal(10) ** 17], pa.decimal128(38, 10)),
        "Mixed Case": (["", "z" * 80 + "é", "😀" * 40], pa.string()),
        "blob": ([b"", b"\x00\xff", b"\xff" * 40], pa.binary()),
        "day": ([dt.date(1, 1, 1), dt.date(1969, 12, 31), dt.date(9999, 12, 31)], pa.date32()),
        "local": (moments, pa.timestamp("us")),
        "instant": (moments, pa.timestamp("us", "UTC")),
        "numbers": ([[], [1, None], [3]], pa.list_(pa.int64())),
        "point": ([{"x": 1, "tags": ["a"]}, {"x": None, "tags": None}, {"x": 3, "tags": []}], point),
        "points": ([[{"x": 1, "tags": ["a"]}], [None], []], pa.list_(point)),
        "pairs": ([[("k", 1)], [], [("a", None), ("b", 2)]], pa.map_(pa.string(), pa.int32())),
    }
    return pa.table(
        {"id": [0, 1, 2, 3]} | {name: pa.array([*values, None], t) for name, (values, t) in columns.items()}
    )


def people(*ids: int) -> Any:
    return pa.table({"id": ids, "name": [f"n{n}" for n in ids], "part": ["xy"[n % 2] for n in ids]})


def awkward() -> Any:
    return pa.table({"id": range(len(AWKWARD)), "part": AWKWARD})


def vectors(t: Any) -> Any:
    return pa.table({"id": range(6), "v": pa.array([[n, 1] if n != 2 else None for n in range(6)], t)})


NEAREST = "{t} ORDER BY v <-> '[2.1,1]' LIMIT 3"
