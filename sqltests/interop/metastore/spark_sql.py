"""Runs statements in a Spark that has a Hive Metastore, and prints the rows of each that has any.

Usage: spark_sql.py METASTORE_URI [NAME=VALUE...] < statements, one to a line
"""

import os
import sys

from pyspark.sql import SparkSession


def main() -> None:
    uri, *more = sys.argv[1:]
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.hadoop.hive.metastore.uris": uri,
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": os.path.abspath("warehouse"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    for setting in more:
        name, _, value = setting.partition("=")
        settings[name] = value
    spark = SparkSession.builder.master("local[1]").config(map=dict(settings)).enableHiveSupport().getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    for statement in filter(str.strip, sys.stdin):
        if rows := spark.sql(statement).collect():
            print("rows:", " ".join("|".join("" if value is None else str(value) for value in row) for row in rows))


main()
