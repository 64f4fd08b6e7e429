"""Prints what an application on asyncpg sees. The argument is a URL."""

import asyncio
import datetime
import decimal
import sys

import asyncpg
from pgvector.asyncpg import register_vector


async def use_types(connection):
    # The driver learns of each array type that it does not know from pg_type.
    for name, sent in [
        ("bigint[]", [1, None, 2**40]),
        ("text[]", ["a b", ""]),
        ("numeric[]", [decimal.Decimal("1.50")]),
        ("timestamptz[]", [datetime.datetime(2024, 2, 29, tzinfo=datetime.UTC)]),
        ("bool[]", []),
        ("jsonb[]", ["[1]"]),
        ("interval", datetime.timedelta(days=1)),
    ]:
        assert await connection.fetchval(f"SELECT $1::{name}", sent) == sent, name
    print(await connection.fetchval("SELECT ROW(1, 'a'::text, ARRAY[2.5])"))
    print(await connection.fetchval("SELECT ARRAY['[1,2]'::vector]"))
    statement = await connection.prepare("SELECT * FROM items WHERE id = ANY ($1) ORDER BY id")
    print(statement.get_parameters(), statement.get_attributes())
    print(await statement.fetch([1, 2, 4]))
    search = "SELECT id, embedding <=> $1 FROM items ORDER BY 2 LIMIT $2"
    print(await connection.fetch(search, [1, 0, 0], 1))


async def write_and_fetch(connection):
    await connection.execute("CREATE TABLE events (n int, tags text[])")
    await connection.executemany("INSERT INTO events VALUES ($1, $2)", [(0, ["a"]), (1, None)])
    records = [(n, []) for n in range(2, 300)]
    print(await connection.copy_records_to_table("events", records=records))
    async with connection.transaction(isolation="repeatable_read", readonly=True):
        rows = connection.cursor("SELECT n FROM events ORDER BY n", prefetch=32)
        assert [row["n"] async for row in rows] == list(range(300))
        cursor = await connection.cursor("SELECT n FROM events ORDER BY n")
        print(await cursor.forward(10), await cursor.fetch(2), await cursor.forward(500))
    try:
        await connection.execute("SELECT pg_sleep(60)", timeout=0.2)
    except TimeoutError:
        print(await connection.fetchval("SELECT count(*) FROM events"))


async def main():
    async with asyncpg.create_pool(sys.argv[1], min_size=1, max_size=1, init=register_vector) as pool:
        # The pool resets the connection between the two.
        for work in (use_types, write_and_fetch):
            async with pool.acquire() as connection:
                print(connection.get_server_version().major)
                await work(connection)


asyncio.run(main())
