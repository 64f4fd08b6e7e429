"""Usage: make_spark.py LAKE JARS [PART...] makes the tables that only Spark and Iceberg's Java library can write."""

import datetime as dt
import json
import os
import shutil
import sys
import tempfile
import time
from typing import Any

from pyspark.sql import SparkSession
from record import Record, as_of, lake

os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "TZ": "UTC"}
time.tzset()
EXTENSIONS = "io.delta.sql.DeltaSparkSessionExtension,org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"
SETTINGS = {
    "spark.driver.extraClassPath": f"{sys.argv[2]}/*",
    "spark.driver.extraJavaOptions": "-Duser.timezone=UTC -XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.driver.host": "127.0.0.1",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.ice.type": "hadoop",
    "spark.sql.catalog.ice.cache-enabled": "false",
    "spark.sql.catalog.ice.warehouse": f"file:{lake}",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.extensions": EXTENSIONS,
    "spark.sql.iceberg.executor-cache.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.warehouse.dir": tempfile.mkdtemp(),
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}
spark = SparkSession.builder.master("local[1]").config(map=dict(SETTINGS)).getOrCreate()
spark.sparkContext.setLogLevel("ERROR")
java: Any = spark._jvm

PEOPLE = "(id int, name string, part string)"
FIRST = "INSERT INTO {t} VALUES (1, 'a', 'x'), (2, 'b', 'x'), (3, 'c', 'x'), (4, 'd', 'a/b c'), (5, 'e', NULL)"
MORE = "INSERT INTO {t} VALUES (6, 'f', 'x'), (7, 'g', 'x')"
EDITS = [FIRST, "DELETE FROM {t} WHERE id = 1", MORE, "UPDATE {t} SET name = 'new' WHERE id IN (2, 6)"]
NESTED = "(id int, name string, s struct<a: int, b: string>, l array<struct<a: int>>, m map<string, struct<a: int>>, part string)"
RESHAPE = [
    "INSERT INTO {t} VALUES (1, 'a', struct(1, 'b'), array(struct(2)), map('k', struct(3)), 'x')",
    "ALTER TABLE {t} RENAME COLUMN part TO Place",
    "ALTER TABLE {t} RENAME COLUMN s.a TO c",
    "ALTER TABLE {t} RENAME COLUMN l.element.a TO c",
    "ALTER TABLE {t} RENAME COLUMN m.value.a TO c",
    "ALTER TABLE {t} DROP COLUMNS (name, s.b)",
    "ALTER TABLE {t} ADD COLUMNS (name string, s.b string)",
    "INSERT INTO {t} VALUES (2, struct(4, 'new'), array(struct(5)), map('k', struct(6)), 'y', 'new')",
]


def read(query: str) -> list[dict[str, Any]]:
    frame = spark.sql(query)
    instants = {name for name, kind in frame.dtypes if kind == "timestamp"}
    rows = [row.asDict(recursive=True) for row in frame.collect()]
    return [{k: v.replace(tzinfo=dt.UTC) if v and k in instants else v for k, v in row.items()} for row in rows]


class Table(Record):
    """A Delta or Iceberg table, whose rows are noted after each statement that writes some."""

    def __init__(self, using: str, name: str, columns: str, partitions: str = "", **properties: object) -> None:
        super().__init__(f"spark_{using}_{name}")
        self.is_delta = using == "delta"
        self.sql_name = f"delta.`{self.path}`" if self.is_delta else f"ice.{self.name}"
        self.cursors: list[int] = []
        listed = ", ".join(f"'{key}' = '{value}'" for key, value in ({"owner.team": "tests"} | properties).items())
        partitions = f"PARTITIONED BY ({partitions})" if partitions else ""
        spark.sql(f"CREATE TABLE {self.sql_name} {columns} USING {using} {partitions} TBLPROPERTIES ({listed})")

    def java(self) -> Any:
        return java.org.apache.iceberg.spark.Spark3Util.loadIcebergTable(spark._jsparkSession, self.sql_name)

    def note(self) -> None:
        if self.is_delta:
            self.cursors.append(max(int(path.stem) for path in self.path.glob(f"_delta_log/{'?' * 20}.json")))
        else:
            self.cursors.append(self.java().currentSnapshot().snapshotId())
        self.rows(read(f"SELECT * FROM {self.sql_name}"), as_of(self.cursors[-1]))

    def run(self, *statements: str) -> "Table":
        for statement in statements:
            spark.sql(statement.replace("{t}", self.sql_name).replace("{name}", self.name)).collect()
            if not statement.startswith(("ALTER", "SET", "RESET")):
                self.note()
        return self

    def finish(self) -> "Table":
        self.rows(read(f"SELECT * FROM {self.sql_name}"))
        return self

    def changed(self, ids: list[int], after: int, through: int) -> None:
        self.ids(ids, f"changes('{{t}}', '{self.cursors[after]}', '{self.cursors[through]}')")


def parquet() -> None:
    def write(name: str, query: str, *partitions: str, **settings: str) -> Record:
        record = Record(f"spark_parquet_{name}")
        for key, value in settings.items():
            spark.conf.set(f"spark.sql.parquet.{key}", value)
        spark.sql(query).write.partitionBy(*partitions).parquet(str(record.path))
        for key in settings:
            spark.conf.unset(f"spark.sql.parquet.{key}")
        return record

    query = """SELECT *, array(1, NULL) AS l, map('k', array(1.5)) AS m, named_struct('at', date '2020-01-02') AS s FROM VALUES
        (1, timestamp '9999-12-31 23:59:59.999999', 1.5, 'a:b/c%d e', 2Y), (2, timestamp '0001-01-02 00:00:00', NULL, NULL, NULL)
        AS t (id, at, price, part, tiny)"""
    write("types", query, "part").rows(read(query))
    write("lz4", query, **{"compression.codec": "lz4"}).rows(read(query))
    spark.conf.set("parquet.writer.version", "v2")
    nulls = "SELECT id, NULL::float AS f FROM range(0, 2, 1, 1)"
    write("second_pages", nulls).rows(read(nulls))
    spark.conf.unset("parquet.writer.version")
    write("old_lists", query, writeLegacyFormat="true").rows(read(query))
    query = "SELECT array(timestamp_ntz '9999-12-31 00:00:00'::timestamp, timestamp '2020-01-02 03:04:05') AS l"
    write("nested_int96", query).rows(
        [{"l": [dt.datetime(9999, 12, 31, tzinfo=dt.UTC), dt.datetime(2020, 1, 2, 3, 4, 5, tzinfo=dt.UTC)]}]
    )
    query = "SELECT date '2020-01-02' AS new, date '0001-01-01' AS day, timestamp '1000-01-01 00:00:00' AS at"
    record = write("julian", query, datetimeRebaseModeInWrite="LEGACY", int96RebaseModeInWrite="LEGACY")
    record.rows([{"new": dt.date(2020, 1, 2)}], "SELECT new FROM {t}")
    record.refuses("0A000", "Julian", "SELECT new FROM {t} WHERE day = '0001-01-01'")
    record.refuses("0A000", "Julian", "SELECT at FROM {t}")


def avro_lists() -> None:
    """Avro's writer lays out lists in two levels, as Parquet first did."""
    record, apache = Record("spark_parquet_avro_lists"), java.org.apache.iceberg.shaded.org.apache
    lists = {"type": "array", "items": {"type": "array", "items": "int"}}
    wrapped = {
        "type": "array",
        "items": {"type": "record", "name": "w", "fields": [{"name": "array", "type": lists["items"]}]},
    }
    fields = [{"name": "lists", "type": lists}, {"name": "wrapped", "type": wrapped}]
    schema = apache.avro.Schema.Parser().parse(json.dumps({"type": "record", "name": "r", "fields": fields}))
    row = {"lists": [[1, 2], [], [3]], "wrapped": [{"array": [4]}]}
    decoder = apache.avro.io.DecoderFactory.get().jsonDecoder(schema, json.dumps(row))
    path = java.org.apache.hadoop.fs.Path(f"{record.path}/a.parquet")
    writer = apache.parquet.avro.AvroParquetWriter.builder(path).withSchema(schema).build()
    writer.write(apache.avro.generic.GenericDatumReader(schema).read(None, decoder))
    writer.close()
    record.rows([row])


def stream() -> None:
    record, work = Record("spark_parquet_stream"), tempfile.mkdtemp()
    spark.conf.set("spark.sql.streaming.fileSink.log.compactInterval", "2")
    spark.range(0, 3, 1, 3).selectExpr("id", "'a b' AS part").write.parquet(f"{work}/in")
    source = spark.readStream.schema("id long, part string").option("maxFilesPerTrigger", 1).parquet(f"{work}/in")
    sink = source.writeStream.partitionBy("part").trigger(availableNow=True)
    sink.start(str(record.path), checkpointLocation=f"{work}/state").awaitTermination()
    written = next(record.path.glob("*/*.parquet"))
    shutil.copy(written, written.with_name("of-a-failed-batch.parquet"))
    record.rows(read(f"SELECT * FROM parquet.`{record.path}`"))
    record.ids(range(3), "{t}")


def delta_deletes() -> None:
    vectors = {"delta.enableDeletionVectors": "true"}
    table = Table("delta", "deletes", PEOPLE, "part", **vectors, **{"delta.checkpointInterval": 4})
    table.run(*EDITS, "RESTORE TABLE {t} TO VERSION AS OF 2", "DELETE FROM {t} WHERE id = 3").finish()
    table.changed([2, 6, 7], 0, 3)
    table.reads(1, "part = 'a/b c'")

    table = Table("delta", "many_deletes", "(id bigint)", **vectors, **{"delta.randomizeFilePrefixes": "true"})
    spark.sql(f"INSERT INTO {table.sql_name} SELECT id % 100 FROM range(0, 140000, 1, 1)")
    spark.sql(f"DELETE FROM {table.sql_name} WHERE id % 3 = 0 OR id > 90")
    totals = "SELECT count(*) AS n, sum(id) AS total FROM "
    table.rows(read(totals + table.sql_name), totals + "{t}")


def delta_mapping() -> None:
    for mode in ["name", "id"]:
        table = Table("delta", f"by_{mode}", NESTED, "part", **{"delta.columnMapping.mode": mode})
        table.run(*RESHAPE).finish().reads(1, "\"Place\" = 'y'")


def delta_checkpoints() -> None:
    second = {"delta.checkpointPolicy": "v2", "delta.enableInCommitTimestamps": "true"}
    for name, setting, properties in [
        ("in_parts", "checkpoint.partSize = 2", {"delta.checkpoint.writeStatsAsJson": "false"}),
        ("json_checkpoint", "checkpointV2.topLevelFileFormat = json", second),
        ("parquet_checkpoint", "checkpointV2.topLevelFileFormat = parquet", second),
    ]:
        table = Table("delta", name, PEOPLE, "part", **properties, **{"delta.checkpointInterval": 2})
        for statement in [f"SET spark.databricks.delta.{setting}", FIRST, MORE]:
            spark.sql(statement.replace("{t}", table.sql_name))
        table.run(EDITS[1], f"RESET spark.databricks.delta.{setting.split()[0]}").finish().reads(1, "id = 7")
        for version in range(2):  # as the log's cleaning would
            (table.path / f"_delta_log/{version:020}.json").unlink()


def delta_types() -> None:
    columns = "(id tinyint, f float, d decimal(5, 2), day date, n int, l array<int>, at timestamp)"
    wider = {"id": "bigint", "f": "double", "d": "decimal(20, 4)", "day": "timestamp_ntz", "n": "decimal(12, 2)"}
    table = Table(
        "delta",
        "widened",
        columns,
        "at",
        **{"delta.enableTypeWidening": "true", "delta.feature.timestampNtz": "supported"},
    )
    table.run(
        "INSERT INTO {t} VALUES (1, 0.25, 1.25, date '2020-01-02', 7, array(1), timestamp '2020-01-02 03:04:05.6')"
    )
    table.run(
        *(f"ALTER TABLE {{t}} ALTER COLUMN {name} TYPE {t}" for name, t in (wider | {"l.element": "double"}).items())
    )
    table.run(
        "INSERT INTO {t} VALUES (300, 0.1, 1.2345, timestamp_ntz '2021-01-01 01:00:00', 0.5, array(0.5), NULL)"
    ).finish()

    table = Table("delta", "variant", "(id int, v variant)")
    spark.sql(f"""INSERT INTO {table.sql_name} SELECT 1, parse_json('{{"a": [1, 2.50, "x"]}}')""")
    table.ids([1], "{t}")
    table.refuses("0A000", '"v"')


def iceberg_deletes() -> None:
    merged: dict[str, object] = {f"write.{verb}.mode": "merge-on-read" for verb in ["delete", "update"]}
    for name, properties in {
        "positions": {"format-version": 2, "write.delete.granularity": "partition"},
        "upgraded": {"format-version": 2, "write.metadata.compression-codec": "gzip"},
    }.items():
        table = Table("iceberg", name, PEOPLE, "part", **merged, **properties).run(*EDITS)
        if name == "upgraded":
            table.run("ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3')")
        table.run("DELETE FROM {t} WHERE id IN (2, 7)", "INSERT INTO {t} VALUES (1, 'back', 'x')").finish()
        table.changed([2, 6, 7], 0, 3)
        table.changed([1, 6], 0, 5)


def delete_equal(table: Table, columns: list[str], rows: list[list[Any]], partition: str | None = None) -> None:
    """Commits a file of equality deletes, as Flink does. A column may be a member of a struct."""
    iceberg, target = java.org.apache.iceberg, table.java()
    schema, spec, key = target.schema().select(columns), target.specs()[0], None
    if partition:
        spec = target.spec()
        key = iceberg.data.GenericRecord.create(spec.partitionType())
        key.set(0, partition)
    ids = spark.sparkContext._gateway.new_array(java.int, len(columns))
    for i, column in enumerate(columns):
        ids[i] = schema.findField(column).fieldId()
    output = target.io().newOutputFile(f"{target.location()}/data/deletes-{len(table.cursors)}.parquet")
    factory = iceberg.data.GenericAppenderFactory(target.schema(), spec, ids, schema, None)
    writer = factory.newEqDeleteWriter(
        iceberg.encryption.EncryptedFiles.plainAsEncryptedOutput(output), iceberg.FileFormat.PARQUET, key
    )
    for row in rows:
        record = iceberg.data.GenericRecord.create(schema)
        for column, value in zip(columns, row, strict=True):
            outer, _, member = column.partition(".")
            if member:
                value, held = iceberg.data.GenericRecord.create(schema.findType(outer)), value
                value.setField(member, held)
            record.setField(outer, value)
        writer.write(record)
    writer.close()
    target.newRowDelta().addDeletes(writer.toDeleteFile()).commit()
    table.note()


def iceberg_equality() -> None:
    table = Table("iceberg", "equality", PEOPLE).run(FIRST, "ALTER TABLE {t} ADD PARTITION FIELD part")
    table.run(MORE, "INSERT INTO {t} VALUES (6, 'other', 'y'), (8, NULL, 'y'), (9, 'i', 'y')")
    delete_equal(table, ["id"], [[1], [7]])
    delete_equal(table, ["id"], [[6], [2]], partition="x")
    delete_equal(table, ["name", "part"], [["e", None], [None, "y"], ["i", "x"]])
    table.run("INSERT INTO {t} VALUES (1, 'back', 'x'), (7, 'back', 'x')")
    delete_equal(table, ["id"], [[7]])
    table.run("ALTER TABLE {t} ALTER COLUMN id TYPE bigint").finish()

    table = Table("iceberg", "dropped_key", "(id int, name string, s struct<a: int>)")
    table.run("INSERT INTO {t} VALUES (1, 'a', struct(1)), (2, 'b', struct(2)), (3, 'c', struct(3))")
    delete_equal(table, ["name"], [["a"]])
    delete_equal(table, ["s.a"], [[2]])
    table.run("ALTER TABLE {t} DROP COLUMN name").ids([3], "{t}")


def iceberg_layouts() -> None:
    Table("iceberg", "reshaped", NESTED, "part").run(*RESHAPE).finish()

    bare: dict[str, object] = {"write.metadata.metrics.default": "none", "format-version": 1}
    columns = "(id bigint, word string, at timestamp, price decimal(9, 2), f double)"
    table = Table(
        "iceberg", "transforms", columns, "bucket(8, id), truncate(2, word), hours(at), truncate(50, price), f", **bare
    )
    table.run(
        """INSERT INTO {t} VALUES (1, 'éclair', timestamp '1969-12-31 23:00:00', -0.01, double('NaN')),
        (-7, 'a', timestamp '2024-02-29 23:59:59.999999', 10.65, -1.5), (NULL, NULL, NULL, NULL, NULL)""",
        "ALTER TABLE {t} DROP PARTITION FIELD bucket(8, id)",
        "INSERT INTO {t} VALUES (1, 'zebra', timestamp '1970-01-01 00:00:00', 0, 0)",
    ).finish()

    table = Table("iceberg", "maintained", PEOPLE).run(FIRST, MORE)
    table.run("CALL ice.system.rewrite_data_files(table => 'ice.{name}', options => map('rewrite-all', 'true'))")
    table.run("INSERT INTO {t} VALUES (8, 'h', 'y')", "CALL ice.system.rewrite_manifests('ice.{name}')")
    table.java().expireSnapshots().expireSnapshotId(table.cursors[0]).commit()
    table.checks = table.checks[1:]
    table.finish().changed([6, 7, 8], 0, 4)
    table.refuses("42704", f"the oldest readable one is {table.cursors[1]}", as_of(table.cursors[0]))

    table = Table("iceberg", "from_hive", "(id int, part string)", "part")
    spark.sql("SELECT 1 AS id, 'x' AS part").write.partitionBy("part").parquet(f"{table.path}/old")
    table.run(f"CALL ice.system.add_files('ice.{{name}}', '`parquet`.`{table.path}/old`')").finish()

    table = Table("iceberg", "defaults", "(id int)", **{"format-version": 3}).run("INSERT INTO {t} VALUES (1)")
    kinds, literal = java.org.apache.iceberg.types.Types, java.org.apache.iceberg.expressions.Expressions.lit
    update = table.java().updateSchema().addColumn("n", kinds.IntegerType.get(), literal(7))
    update.addColumn("day", kinds.DateType.get(), literal("2020-01-02")).commit()
    table.run("INSERT INTO {t} VALUES (2, NULL, NULL)").finish()

    table = Table("iceberg", "orc", PEOPLE, **{"write.format.default": "orc"})
    spark.sql(MORE.replace("{t}", table.sql_name))
    table.refuses("0A000", "ORC")

    table = Table("iceberg", "variant", "(id int, v variant)", **{"format-version": 3})
    spark.sql(f"""INSERT INTO {table.sql_name} SELECT 1, parse_json('{{"a": [1, 2.50, "x"]}}')""")
    table.ids([1], "{t}")
    table.refuses("0A000", '"v"')


PARTS = [parquet, avro_lists, stream, delta_deletes, delta_mapping, delta_checkpoints, delta_types]
for part in [*PARTS, iceberg_deletes, iceberg_equality, iceberg_layouts]:
    if part.__name__ in sys.argv[3:] or not sys.argv[3:]:
        part()
