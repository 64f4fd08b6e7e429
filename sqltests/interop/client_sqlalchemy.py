"""Prints what SQLAlchemy's reflection and pandas see. The arguments are a URL and a driver."""

import sys
import warnings

import pandas as pd
import pgvector.sqlalchemy  # noqa: F401 (it teaches reflection the vector types)
import sqlalchemy as sa

warnings.simplefilter("error")
url = sa.make_url(sys.argv[1]).set(drivername=f"postgresql+{sys.argv[2]}")
engine = sa.create_engine(url)
inspector = sa.inspect(engine)
print(inspector.default_schema_name, inspector.get_schema_names())
print(inspector.has_table("items"), inspector.has_table("nope"), inspector.has_schema("sales"))
print(inspector.has_index("items", "items_near"), inspector.has_sequence("items"))
for schema in (None, "sales"):
    for kind in ("view", "materialized_view", "foreign_table", "sequence"):
        print(kind, getattr(inspector, f"get_{kind}_names")(schema))
    print(inspector.get_enums(schema), inspector.get_domains(schema))
    for table in sorted(inspector.get_table_names(schema)):
        print("--", table, *inspector.get_columns(table, schema), sep="\n")
        for part in (
            "pk_constraint",
            "foreign_keys",
            "indexes",
            "unique_constraints",
            "check_constraints",
            "table_comment",
        ):
            print(part, getattr(inspector, f"get_{part}")(table, schema))
print(inspector.get_temp_table_names())

metadata = sa.MetaData()
metadata.reflect(engine)
items, orders = metadata.tables["items"], sa.Table("orders", metadata, schema="sales", autoload_with=engine)
revenue = sa.func.sum(orders.c.quantity * items.c.price).label("revenue")
with engine.connect() as connection:
    query = sa.select(items.c.title, revenue).join(orders, orders.c.item == items.c.id)
    print(connection.execute(query.group_by(items.c.title).order_by(revenue.desc())).all())
    nearest = items.c.embedding.cosine_distance([0, 1, 0])
    streamed = connection.execution_options(yield_per=1)
    print(streamed.execute(sa.select(items.c.id).order_by(nearest).limit(2)).all())

frame = pd.read_sql_table("items", engine).sort_values("id")
print(frame.dtypes, frame.drop(columns="photo").to_csv(index=False))
written = pd.DataFrame(
    {
        "n": range(1500),
        "x": [n / 4 for n in range(1500)],
        "label": ["a", None, "ü"] * 500,
        "at": pd.date_range("2024-01-01", periods=1500, freq="h", tz="UTC"),
    }
)
for mode in ("fail", "replace"):
    written.to_sql("frame", engine, index=False, if_exists=mode)
read = pd.read_sql(sa.text("SELECT * FROM frame WHERE n >= :least ORDER BY n"), engine, params={"least": 0})
pd.testing.assert_frame_equal(read, written)
print([len(chunk) for chunk in pd.read_sql("SELECT n FROM frame", engine, chunksize=1000)])
engine.dispose()
