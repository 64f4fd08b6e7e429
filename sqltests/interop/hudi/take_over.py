"""Usage: take_over.py BUNDLE LAKE has Spark read two tables that a gateway has written, and update one."""

import datetime
import decimal
import sys

from spark_session import start

spark, lake = start(sys.argv[1]), sys.argv[2]
WRITTEN = [
    (1, 2, decimal.Decimal("1.50"), datetime.date(2025, 1, 2), [1, 2], ["a", None], "a/b"),
    (2, *[None] * 5, "Oslo"),
]

for table in ("t_all", "t_commit_time_only"):
    rows = spark.read.format("hudi").load(f"{lake}/{table}").orderBy("id").collect()
    assert [tuple(row)[-7:] for row in rows] == WRITTEN, rows

since_first = {"hoodie.datasource.query.type": "incremental", "hoodie.datasource.read.begin.instanttime": "0"}
assert spark.read.format("hudi").options(**since_first).load(f"{lake}/t_all").count() == len(WRITTEN)

update = (
    spark.read.format("hudi")
    .load(f"{lake}/t_all")
    .where("id = 1")
    .selectExpr("id", "9 AS n", "price", "day", "v", "array('b') AS tags", "city")
)
options = {
    "hoodie.write.table.version": "8",
    "hoodie.metadata.enable": "false",
    "hoodie.embed.timeline.server": "false",
}
update.write.format("hudi").options(**options).mode("append").save(f"{lake}/t_all")
