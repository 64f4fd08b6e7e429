"""Prints what a tool on psqlODBC sees. The arguments are the driver's file, a host and a port."""

import datetime
import decimal
import sys

import pyodbc

driver, host, port = sys.argv[1:]


def connect(options=""):
    return pyodbc.connect(f"Driver={driver};Server={host};Port={port};Database=postgres;Uid=postgres;{options}")


def show(title, rows, skipped=()):
    print("--", title)
    for row in rows.fetchall():
        names = [column[0] for column in row.cursor_description]
        print({name: v for name, v in zip(names, row, strict=True) if name not in skipped})


connection = connect()
cursor = connection.cursor()
print(connection.getinfo(pyodbc.SQL_DBMS_NAME), connection.getinfo(pyodbc.SQL_MAX_IDENTIFIER_LEN))
show("tables", cursor.tables())
show("schemas", cursor.tables(table="", catalog="", schema="%"))
for table in ("items", "Mixed Case"):
    show("columns", cursor.columns(table=table, schema="public"), ("table oid", "field_type"))
show("primary keys", cursor.primaryKeys("items"))
show("foreign keys", cursor.foreignKeys(foreignTable="items"))
show("indexes", cursor.statistics("items"))
show("row identifiers", cursor.rowIdColumns("items"))
show("procedures", cursor.procedures("vector_norm"))
show("procedure columns", cursor.procedureColumns("vector_norm"))
show("types", cursor.getTypeInfo(pyodbc.SQL_BIGINT))

cursor.execute("SELECT * FROM items ORDER BY id")
print(cursor.description)
show("rows", cursor)
for _ in range(3):
    cursor.execute(
        "SELECT id, {fn ucase(code)} FROM items WHERE price > ? AND day >= ? AND title <> ?"
        " ORDER BY embedding <-> ?::vector LIMIT ?",
        *(decimal.Decimal("0.5"), datetime.date(1990, 1, 1), "größe", "[1,0,0]", 2),
    )
    show("search", cursor)

cursor.execute("CREATE TABLE events (n int, at timestamp)")
events = [(n, datetime.datetime(2024, 1, 1, n % 24)) for n in range(250)]
cursor.executemany("INSERT INTO events VALUES (?, ?)", events)
connection.commit()

# Tableau reads this way: through a cursor WITH HOLD, a few rows at a time.
fetching = connect("UseDeclareFetch=1;Fetch=40")
cursor = fetching.cursor().execute("SELECT n, at FROM events ORDER BY n")
first = cursor.fetchmany(50)
fetching.commit()
assert [tuple(row) for row in first + cursor.fetchall()] == events
try:
    cursor.execute("SELECT 1 / 0")
except pyodbc.DataError as error:
    print(error.args[0])
show("after an error", cursor.execute("SELECT count(*) FROM events"))
