"""Usage: make_tables.py BUNDLE VERSION LAKE NAME... makes Hudi tables of one table version with Spark.

Beside each table it writes NAME.json, which holds what Spark read after each statement, and for each range of commits.
"""

import json
import re
import sys
from pathlib import Path

from spark_session import start

bundle, version, lake = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]).resolve()
spark = start(bundle)

COLUMNS = "id int, name string, ts bigint, part string"
COMMON = {
    "primaryKey": "id",
    "preCombineField": "ts",
    "hoodie.metadata.enable": "false",
    "hoodie.embed.timeline.server": "false",
    "hoodie.index.bloom.num_entries": "10",
    "hoodie.bloom.index.filter.dynamic.max.entries": "10",
    "hoodie.write.table.version": str(version),
}
MERGE_ON_READ = {"type": "mor"}
EVENT_TIME = MERGE_ON_READ | (
    {"payloadClass": "org.apache.hudi.common.model.DefaultHoodieRecordPayload"}
    if version == 6
    else {"recordMergeMode": "EVENT_TIME_ORDERING"}
)
COMMIT_TIME = MERGE_ON_READ | (
    {"payloadClass": "org.apache.hudi.common.model.OverwriteWithLatestAvroPayload"}
    if version == 6
    else {"recordMergeMode": "COMMIT_TIME_ORDERING"}
)
FIRST_ROWS = "INSERT INTO {t} VALUES (1, 'a', 5, 'x'), (2, 'b', 5, 'x'), (3, 'c', 5, 'y'), (4, 'd', 1, 'y')"
LATE_ROWS = [
    FIRST_ROWS,
    "INSERT INTO {t} VALUES (1, 'late', 4, 'x'), (2, 'tie', 5, 'x'), (4, 'three', 3, 'y')",
    "INSERT INTO {t} VALUES (4, 'two', 2, 'y'), (5, 'new', 1, 'z')",
    "DELETE FROM {t} WHERE id = 3",
    "INSERT INTO {t} VALUES (3, 'back', 9, 'y')",
]


def cursors(path: Path) -> list[str]:
    names = [entry.name for entry in (path / ".hoodie" / ("" if version == 6 else "timeline")).iterdir()]
    return sorted(found[1] for name in names if (found := re.search(r"(\d+)\.(delta|replace)?commit$", name)))


def read(path: Path, **options: str) -> dict[str, list[object]]:
    frame = spark.read.format("hudi").options(**options).load(str(path))
    kept = [name for name in frame.columns if not name.startswith("_hoodie") or name == "_hoodie_commit_time"]
    return {"columns": list(kept), "rows": [row.asDict(recursive=True) for row in frame.select(kept).collect()]}


def make(
    name: str, options: dict[str, str], statements: list[str], columns: str = COLUMNS, ranges: bool = False
) -> None:
    name = f"v{version}_{name}"
    path, states, changes = lake / name, [], []
    properties = ", ".join(f"'{key}' = '{value}'" for key, value in (COMMON | options).items())
    spark.sql("RESET")
    spark.sql("SET hoodie.spark.sql.insert.into.operation = upsert")
    spark.sql(
        f"CREATE TABLE {name} ({columns}) USING hudi PARTITIONED BY (part) TBLPROPERTIES ({properties}) LOCATION '{path}'"
    )
    for statement in statements:
        spark.sql(statement.replace("{t}", name)).collect()
        if not statement.startswith("SET"):
            states.append({"statement": statement, "cursor": cursors(path)[-1]} | read(path))
    for start_state, end_state in [(0, 1), (0, -1), (1, 2), (2, -1)] if ranges else []:
        after, through = str(states[start_state]["cursor"]), str(states[end_state]["cursor"])
        bounds = {"hoodie.datasource.read.begin.instanttime": after, "hoodie.datasource.read.end.instanttime": through}
        changes.append(
            {"after": after, "cursor": through}
            | read(path, **bounds, **{"hoodie.datasource.query.type": "incremental"})
        )
    (lake / f"{name}.json").write_text(json.dumps({"states": states, "changes": changes}))


def make_evolved(name: str, options: dict[str, str]) -> None:
    make(
        name,
        options,
        [
            "SET hoodie.schema.on.read.enable = true",
            "SET hoodie.datasource.write.schema.allow.auto.evolution.column.drop = true",
            "INSERT INTO {t} VALUES (1, 'a', 5, 7, 'old', 'x'), (2, 'b', 5, 8, 'old', 'y')",
            "ALTER TABLE {t} ADD COLUMNS (added string)",
            "INSERT INTO {t} (id, name, ts, n, gone, added, part) VALUES (1, 'a2', 6, 9, 'old', 'more', 'x')",
            "ALTER TABLE {t} RENAME COLUMN name TO title",
            "ALTER TABLE {t} ALTER COLUMN n TYPE bigint",
            "ALTER TABLE {t} DROP COLUMN gone",
            "ALTER TABLE {t} ADD COLUMNS (gone string)",
            "INSERT INTO {t} (id, title, ts, n, added, gone, part) VALUES (3, 'c', 5, 9000000000, 'm', 'new', 'z')",
        ],
        "id int, name string, ts bigint, n int, gone string, part string",
    )


TABLES = {
    "event_time": lambda name: make(name, EVENT_TIME, LATE_ROWS, ranges=True),
    "commit_time": lambda name: make(name, COMMIT_TIME, LATE_ROWS),
    "log_only": lambda name: make(name, EVENT_TIME | {"hoodie.index.type": "INMEMORY"}, LATE_ROWS[:4]),
    "pending_compaction": lambda name: make(
        name,
        EVENT_TIME | {"hoodie.compact.inline.max.delta.commits": "1", "hoodie.compact.inline": "false"},
        [*LATE_ROWS[:2], "SCHEDULE COMPACTION ON {t}", *LATE_ROWS[2:4]],
    ),
    "clustered": lambda name: make(
        name,
        {
            "hoodie.parquet.small.file.limit": "0",
            "hoodie.clustering.inline": "true",
            "hoodie.clustering.inline.max.commits": "2",
        },
        [
            FIRST_ROWS,
            "INSERT INTO {t} VALUES (6, 'f', 1, 'x')",
            "INSERT OVERWRITE {t} PARTITION (part = 'y') VALUES (7, 'g', 1)",
        ],
        ranges=True,
    ),
    "archived": lambda name: make(
        name,
        {
            "hoodie.cleaner.commits.retained": "2",
            "hoodie.keep.min.commits": "3",
            "hoodie.keep.max.commits": "4",
            "hoodie.commits.archival.batch": "1",
        },
        [FIRST_ROWS] + [f"INSERT INTO {{t}} VALUES (1, 'a{n}', {n}, 'x')" for n in range(6, 12)],
    ),
    "evolved": lambda name: make_evolved(name, EVENT_TIME),
    "merged_in_part": lambda name: make(
        name,
        EVENT_TIME,
        [
            FIRST_ROWS,
            "MERGE INTO {t} t USING (SELECT 1 id, 7L ts) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET ts = s.ts",
            "MERGE INTO {t} t USING (SELECT 1 id, 'm' name, 8L ts) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET name = s.name, ts = s.ts",
            "MERGE INTO {t} t USING (SELECT 1 id, 9L ts) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET ts = s.ts",
        ],
    ),
    "dropped_partition_column": lambda name: make(
        name, EVENT_TIME | {"hoodie.datasource.write.drop.partition.columns": "true"}, LATE_ROWS[:2]
    ),
    "vectors": lambda name: make(
        name,
        EVENT_TIME,
        [
            "INSERT INTO {t} VALUES (1, array(1F, 0F), 1, 'x'), (2, array(0F, 1F), 1, 'x'), (3, NULL, 1, 'x')",
            "INSERT INTO {t} VALUES (2, array(0.5F, 2F), 2, 'x')",
        ],
        f"id int, v {'VECTOR(2)' if version >= 9 else 'array<float>'}, ts bigint, part string",
    ),
}

for table in sys.argv[4:]:
    TABLES[table](table)
