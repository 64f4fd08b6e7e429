"""Two gateways and official Lance write one table at once. OTHER_GATEWAY is the second one."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import lance
import psycopg
import pyarrow as pa
from lance_common import FOLDER, URL, Case, dataset, insist, main, official, path

COUNTERS = 8
# SeaweedFS keeps the loser of two conditional writes waiting for seconds.
ROUNDS = 4 if FOLDER.startswith("s3:") else 20


class Gateway:
    def __init__(self, db, table):
        self.db, self.table = db, table

    def add_one(self, key):
        assert self.db.execute(f"UPDATE {self.table} SET n = n + 1 WHERE id = {key}").rowcount == 1

    def insert(self, key):
        self.db.execute(f"INSERT INTO {self.table} VALUES ({key}, 0)")

    def delete(self, key):
        assert self.db.execute(f"DELETE FROM {self.table} WHERE id = {key}").rowcount == 1

    def compact(self):
        self.db.execute(f"OPTIMIZE {self.table}")

    def rows(self):
        with self.db.transaction():
            self.db.execute(f"DELETE FROM {self.table} WHERE false")  # a write ends the delay of S3
            return self.db.execute(f"SELECT id, n FROM {self.table} ORDER BY id").fetchall()


class Official:
    """It repeats a write by itself, because Lance's own pauses grow with the time that a write took."""

    def __init__(self, table):
        self.table = table

    def add_one(self, key):
        insist(lambda: dataset(self.table).update({"n": "n + 1"}, f"id = {key}", conflict_retries=0))

    def insert(self, key):
        insist(lambda: dataset(self.table).insert(pa.table({"id": [key], "n": [0]})))

    def delete(self, key):
        insist(lambda: dataset(self.table).delete(f"id = {key}", conflict_retries=0))

    def compact(self):
        insist(lambda: dataset(self.table).optimize.compact_files())

    def rows(self):
        return official(self.table, "id", "n")


def plan(writer, dice, model, fresh):
    """Returns a writer's calls for one round, and applies them to the model."""
    counter = dice.randrange(COUNTERS)
    calls = [(writer.add_one, counter), (writer.insert, fresh)]
    model[counter] += 1
    model[fresh] = 0
    if fresh - 200 in model and dice.random() < 0.5:
        calls.append((writer.delete, fresh - 200))
        del model[fresh - 200]
    if dice.random() < (0.7 if isinstance(writer, Official) else 0.2):
        calls.append((writer.compact,))
    dice.shuffle(calls)
    return calls


def perform(calls):
    for call, *arguments in calls:
        call(*arguments)


class Together(Case):
    def race(self, name, **options):
        """All start each round together, so that they do collide and none is starved for long."""
        rows = pa.table({"id": range(COUNTERS), "n": [0] * COUNTERS})
        lance.write_dataset(rows, path(name), max_rows_per_file=2, **options)
        urls = 2 * [URL, os.environ["OTHER_GATEWAY"]]
        writers = [Gateway(self.enterContext(psycopg.connect(url, autocommit=True)), name) for url in urls]
        writers.append(Official(name))
        dice, model = random.Random(name), dict.fromkeys(range(COUNTERS), 0)
        with ThreadPoolExecutor(len(writers)) as pool:
            for turn in range(1, 1 + ROUNDS):
                plans = [plan(writer, dice, model, 1000 + 100 * turn + i) for i, writer in enumerate(writers)]
                list(pool.map(perform, plans))
                self.assertEqual(writers[turn % len(writers)].rows(), sorted(model.items()))
        for writer in writers:
            self.assertEqual(writer.rows(), sorted(model.items()))
        return model

    def test_with_stable_row_ids(self):
        model = self.race("stable", enable_stable_row_ids=True)
        ids = dict(official("stable", "id", "_rowid"))
        self.assertEqual(len(set(ids.values())), len(model))
        self.assertEqual([ids[i] for i in range(COUNTERS)], list(range(COUNTERS)))

    def test_with_addresses_for_ids(self):
        self.race("addressed")


main()
