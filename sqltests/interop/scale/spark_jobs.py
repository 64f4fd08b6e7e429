"""Reads table items through JDBC, and then runs another job on the same executors, which are slow to start.

Usage: spark_jobs.py GATEWAY VERSION JOB ARGUMENT...
"""

import runpy
import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as f

address, version = sys.argv[1:3]
items = SparkSession.builder.getOrCreate().read.jdbc(
    f"jdbc:postgresql://{address}/lake",
    f'"items@{version}"',
    column="id",
    lowerBound=1,
    upperBound=4801,
    numPartitions=4,
    properties={"user": "spark", "driver": "org.postgresql.Driver", "fetchsize": "1000"},
)
# An executor's working folder is its own.
folder = f.java_method(f.lit("java.lang.System"), f.lit("getProperty"), f.lit("user.dir"))
rows = items.select("*", f.spark_partition_id().alias("part"), folder.alias("executor")).collect()
vectors = [row.v for row in rows if row.v is not None]
totals = [
    len(rows),
    len(vectors),
    sum(row.id for row in rows),
    sum(len(row.title) for row in rows),
    sum(map(len, vectors)),
]
print("totals", "|".join(map(str, totals)))
print("partitions", [sum(row.part == part for row in rows) for part in range(4)])
print("executors", len({row.executor for row in rows}))
print("filtered", [tuple(row) for row in items.where("title = 'item 7'").select("id", "title").collect()])

sys.argv = sys.argv[3:]
runpy.run_path(sys.argv[0], run_name="__main__")
