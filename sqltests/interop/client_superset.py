"""Adds a database to Apache Superset, makes datasets and prints a chart's data, all through its API.

The arguments are the database's URL and a folder for Superset's own files.
"""

import json
import os
import pathlib
import secrets
import subprocess
import sys

home = pathlib.Path(sys.argv[2])
password = secrets.token_hex()
(home / "config.py").write_text(f"SECRET_KEY = {secrets.token_hex()!r}\nWTF_CSRF_ENABLED = False\n")
os.environ.update(SUPERSET_HOME=str(home), SUPERSET_CONFIG_PATH=str(home / "config.py"))
for command in (
    "db upgrade",
    f"fab create-admin --username admin --firstname A --lastname B --email admin@example.com --password {password}",
    "init",
):
    program = pathlib.Path(sys.executable).with_name("superset")
    subprocess.run([program, *command.split()], check=True, stdout=sys.stderr)

# Superset reads the variables above as it is imported.
from superset.app import create_app

results, sys.stdout = sys.stdout, sys.stderr
client = create_app().test_client()
headers = {}


def call(path, body=None):
    method = "GET" if body is None else "POST"
    response = client.open(f"/api/v1/{path}", method=method, json=body, headers=headers)
    assert response.status_code < 300, (path, response.status_code, response.text)
    return response.json


def show(title, value):
    print(title, json.dumps(value, sort_keys=True, ensure_ascii=False), file=results)


login = {"username": "admin", "password": password, "provider": "db"}
headers["Authorization"] = "Bearer " + call("security/login", login)["access_token"]
uri = sys.argv[1].replace("postgres://", "postgresql://")
source = {"database_name": "lake", "sqlalchemy_uri": uri}
show("connection", call("database/test_connection/", source))
database = call("database/", source)["id"]
show("schemas", sorted(call(f"database/{database}/schemas/")["result"]))
tables = call(f"database/{database}/tables/?q=(schema_name:public)")["result"]
show("tables", [table["value"] for table in tables])
described = call(f"database/{database}/table_metadata/?name=items&schema=public")
show("columns", [(column["name"], column["type"]) for column in described["columns"]])

items = call("dataset/", {"database": database, "schema": "public", "table_name": "items"})["id"]
sql = "SELECT i.title, o.quantity * i.price AS paid FROM sales.orders o JOIN items i ON i.id = o.item"
paid = call("dataset/", {"database": database, "schema": "public", "table_name": "paid", "sql": sql})["id"]


def chart(name, dataset, columns, summed):
    metric = {"expressionType": "SIMPLE", "aggregate": "SUM", "column": {"column_name": summed}, "label": "total"}
    query = {"columns": columns, "metrics": [metric, "count"], "orderby": [[metric, False]], "row_limit": 10}
    context = {"datasource": {"id": dataset, "type": "table"}, "queries": [query]}
    saved = {
        "slice_name": name,
        "viz_type": "table",
        "datasource_id": dataset,
        "datasource_type": "table",
        "query_context": json.dumps(context),
    }
    show(name, call(f"chart/{call('chart/', saved)['id']}/data/")["result"][0]["data"])


year = {"columnType": "BASE_AXIS", "sqlExpression": "made", "label": "made", "timeGrain": "P1Y"}
chart("prices by year", items, [year, "code"], "price")
chart("paid by title", paid, ["title"], "paid")
search = "SELECT id FROM items ORDER BY cosine_distance(embedding, '[0,1,0]')"
show("search", call("sqllab/execute/", {"database_id": database, "sql": search, "schema": "public"})["data"])
