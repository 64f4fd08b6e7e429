"""Shared by the lance_* scripts. Usage of each: SCRIPT URL FOLDER [TEST...]."""

import datetime as dt
import json
import os
import sys
import unittest
import uuid
from decimal import Decimal

os.environ.setdefault("LANCE_LOG", "error")

import lance
import numpy as np
import psycopg
import pyarrow as pa
from psycopg.types.json import set_json_loads

URL, FOLDER = sys.argv[1:3]
VERSIONS = ["2.0", "2.1", "2.2"]
T = pa.types


def loads(text):
    return json.loads(text, parse_float=Decimal)


def connect():
    connection = psycopg.connect(URL, autocommit=True, prepare_threshold=None)
    set_json_loads(loads, connection)
    return connection


DB = connect()


def sql(statement, *parameters):
    cursor = DB.execute(statement, parameters or None)
    return cursor.fetchall() if cursor.description else None


def copy_rows(source, target):
    """Passes a table's rows to another as the text that the gateway gives for them."""
    result = DB.execute(f"SELECT * FROM {source}").pgresult
    with DB.cursor().copy(f"COPY {target} FROM STDIN") as copy:
        for row in range(result.ntuples):
            texts = (result.get_value(row, i) for i in range(result.nfields))
            copy.write_row([t if t is None else bytes(t).decode() for t in texts])


def path(name):
    return f"{FOLDER}/{name}.lance"


def dataset(name):
    return lance.dataset(path(name))


def official(name, *names):
    data = dataset(name)
    data.validate()
    table = data.to_table(columns=list(names))
    return sorted(zip(*(table[n].to_pylist() for n in names)))


def insist(write, *arguments, **options):
    """Repeats an official write that gave up on its rivals, as it does after 30 seconds."""
    gave_up = ("Too many concurrent writers", "Retryable commit conflict", "Failed to commit the transaction after")
    while True:
        try:
            return write(*arguments, **options)
        except OSError as error:
            if not any(words in str(error) for words in gave_up):
                raise


def lancedb_table(name):
    import lancedb  # slow to load, and only some scripts need it

    return lancedb.connect(FOLDER).open_table(name)


def literal(vector):
    return "[" + ",".join(str(float(x)) for x in vector) + "]"


def canonical(kind, value):
    """Gives one form to a value of an Arrow type, whether from pyarrow or from SQL."""
    if value is None:
        return None
    if isinstance(kind, pa.JsonType):
        return loads(value) if isinstance(value, str) else value
    if isinstance(kind, pa.UuidType):
        return uuid.UUID(str(value))
    if T.is_dictionary(kind):
        return canonical(kind.value_type, value)
    if T.is_struct(kind):
        return {f.name: canonical(f.type, value[f.name]) for f in kind}
    if T.is_map(kind):
        return {str(k): canonical(kind.item_type, v) for k, v in dict(value).items()}
    if T.is_nested(kind):
        items = json.loads(value) if isinstance(value, str) else value
        return [canonical(kind.value_type, item) for item in items]
    if T.is_floating(kind):
        return repr(kind.to_pandas_dtype()(float(value)))
    if isinstance(value, str):  # a scalar inside a JSON document
        if T.is_binary(kind) or T.is_large_binary(kind) or T.is_fixed_size_binary(kind):
            return bytes.fromhex(value[2:])
        if T.is_timestamp(kind):
            return dt.datetime.fromisoformat(value)
        if T.is_date(kind):
            return dt.date.fromisoformat(value)
    return value


class Case(unittest.TestCase):
    def same(self, kind, got, wanted):
        self.assertEqual(len(got), len(wanted))
        for row, (a, b) in enumerate(zip(got, wanted)):
            if a != b and canonical(kind, a) != canonical(kind, b):
                self.fail(f"row {row}: got {a!r:.300}, wanted {b!r:.300}")

    def same_tables(self, got, wanted):
        got, wanted = got.sort_by("id"), wanted.sort_by("id")
        for field in wanted.schema:
            with self.subTest(column=field.name):
                values = (t[field.name].to_pylist() for t in (got, wanted))
                self.same(field.type, *values)

    def served(self, name, table, clause="ORDER BY id", rows=None):
        """Checks each column that SQL returns against some rows of an Arrow table."""
        table = table.sort_by("id") if rows is None else table.take(rows)
        for field in table.schema:
            with self.subTest(table=name, column=field.name, clause=clause):
                got = sql(f'SELECT "{field.name}" FROM "{name}" {clause}')
                wanted = table[field.name].to_pylist()
                self.same(field.type, [row[0] for row in got], wanted)


def vectors(values, kind=np.float32):
    values = np.asarray(values, dtype=kind)
    return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])


def main():
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])
