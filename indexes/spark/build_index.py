"""Builds a vector index of a Lancegate lake on Spark, with a task for each segment.

    spark-submit build_index.py s3://bucket/lake 'CREATE INDEX ON items USING ivf_rq (embedding) INCLUDE (id)'

The driver and the executors need the lancegate program, and access to the lake.
"""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass

from pyspark import SparkFiles
from pyspark.sql import SparkSession


class StepError(Exception):
    """What lancegate said when it failed."""


@dataclass(frozen=True)
class Lancegate:
    """Runs the steps of `lancegate index` on a lake."""

    program: str
    lake: str

    def run(self, step: str, *arguments: str, flags: tuple[str, ...] = ()) -> str:
        shipped = SparkFiles.get(self.program)
        program = shipped if os.path.isfile(shipped) else self.program
        done = subprocess.run(
            [program, "index", step, *flags, "--", self.lake, *arguments], capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            raise StepError(f"lancegate index {step} ended with status {done.returncode}: {done.stderr.strip()}")
        sys.stderr.write(done.stderr)
        return done.stdout.strip()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Build a vector index of a Lancegate lake on Spark.")
    parser.add_argument("lake", help="s3://bucket/prefix, or a folder that all machines share")
    work = parser.add_mutually_exclusive_group(required=True)
    work.add_argument("statement", nargs="?", help="CREATE INDEX ... or REINDEX INDEX name")
    work.add_argument(
        "--resume", metavar="JSON", help="the plan that an earlier run printed; its finished segments are kept"
    )
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--segments", type=int, help="number of segments")
    size.add_argument("--segment-rows", type=int, help="about the most rows in one segment")
    parser.add_argument(
        "--program", default="lancegate", help="lancegate's path, or its name in PATH or among spark-submit's --files"
    )
    return parser.parse_args()


def build_index(spark: SparkSession, options: argparse.Namespace) -> None:
    lancegate = Lancegate(options.program, options.lake if "://" in options.lake else os.path.abspath(options.lake))
    sizes = {"--segments": options.segments, "--segment-rows": options.segment_rows}
    flags = tuple(f"{flag}={size}" for flag, size in sizes.items() if size is not None)
    printed = options.resume or lancegate.run("plan", options.statement, flags=flags)
    print(printed, flush=True)
    plan = json.loads(printed)
    if plan["segments"] == 0:
        return

    def build(segment: int) -> str:
        return lancegate.run("build", plan["table"], plan["plan"], str(segment))

    # The lake records which attempt at a segment counts, so Spark may retry a task or run it twice.
    segments = spark.sparkContext.parallelize(range(1, plan["segments"] + 1), plan["segments"])
    print(*segments.map(build).collect(), sep="\n")
    print(lancegate.run("commit", plan["table"], plan["plan"]))


def main() -> None:
    options = parse_arguments()
    with SparkSession.builder.appName("lancegate index").getOrCreate() as spark:
        try:
            build_index(spark, options)
        except StepError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
