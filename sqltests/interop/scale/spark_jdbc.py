"""Reads one version of table items through JDBC in four partitions. The arguments are the gateway's address and the version."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as f

address, version = sys.argv[1:]
with SparkSession.builder.config("spark.sql.shuffle.partitions", 2).getOrCreate() as spark:
    items = spark.read.jdbc(
        f"jdbc:postgresql://{address}/lake",
        f'"items@{version}"',
        column="id",
        lowerBound=1,
        upperBound=4801,
        numPartitions=4,
        properties={"user": "spark", "driver": "org.postgresql.Driver", "fetchsize": "1000"},
    )
    totals = items.agg(f.count("*"), f.count("v"), f.sum("id"), f.sum(f.length("title")), f.sum(f.length("v"))).first()
    print("totals", "|".join(map(str, totals)))
    # An executor's working folder is its own.
    parts = items.select(
        "id",
        f.spark_partition_id().alias("part"),
        f.java_method(f.lit("java.lang.System"), f.lit("getProperty"), f.lit("user.dir")).alias("executor"),
    )
    rows = parts.collect()
    print("partitions", [sum(row.part == part for row in rows) for part in range(4)])
    print("executors", len({row.executor for row in rows}))
    print("filtered", [tuple(row) for row in items.where("title = 'item 7'").select("id", "title").collect()])
