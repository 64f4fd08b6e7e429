"""Notes what a writer reads from its own tables, in a NAME.json beside each, for the gateway to be held to."""

import datetime
import decimal
import json
import math
import sys
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

lake = Path(sys.argv[1]).resolve()


def plain(value: Any) -> Any:
    """Spells a value as to_jsonb does, but for a decimal, which is marked because JSON would round it."""
    if isinstance(value, dict):
        return {str(key): plain(member) for key, member in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, bytes | bytearray):
        return "\\x" + value.hex()
    if isinstance(value, decimal.Decimal):
        return {"$number": format(value, "f")}
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, datetime.datetime | datetime.time):
        zone = "+00:00" if value.tzinfo else ""
        if isinstance(value, datetime.datetime) and zone:
            value = value.astimezone(datetime.UTC)
        return value.replace(tzinfo=None).isoformat(timespec="microseconds")[:26].rstrip("0").rstrip(".") + zone
    if isinstance(value, datetime.date | uuid.UUID):
        return str(value)
    return value


class Record:
    """The checks of one table. In their SQL, {t} stands for its name."""

    def __init__(self, name: str) -> None:
        self.name, self.path = name, lake / name
        self.checks: list[dict[str, Any]] = []

    def add(self, sql: str, **expected: Any) -> None:
        self.checks.append({"sql": sql.replace("{t}", self.name), **expected})
        (lake / f"{self.name}.json").write_text(json.dumps(self.checks))

    def rows(self, rows: Iterable[dict[str, Any]], sql: str = "SELECT * FROM {t}") -> None:
        self.add(sql, rows=[plain(row) for row in rows])

    def table(self, table: Any, sql: str = "SELECT * FROM {t}") -> None:
        """Takes the rows of an Arrow table."""
        self.rows(table.to_pylist(maps_as_pydicts="strict"), sql)

    def ids(self, ids: Iterable[int], source: str) -> None:
        self.rows(({"id": n} for n in ids), f"SELECT id FROM {source}")

    def reads(self, files: int, condition: str) -> None:
        """Says how many files a scan may read."""
        self.add(f"EXPLAIN ANALYZE SELECT * FROM {{t}} WHERE {condition}", plan=f"Files: read={files} ")

    def refuses(self, code: str, cause: str, sql: str = "SELECT * FROM {t}") -> None:
        self.add(sql, code=code, cause=cause)


def as_of(cursor: object) -> str:
    return f"SELECT * FROM as_of('{{t}}', '{cursor}')"
