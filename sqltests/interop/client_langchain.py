"""Prints what both of langchain-postgres's stores keep and find. The argument is a URL."""

import asyncio
import random
import sys
import uuid

import sqlalchemy as sa
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_postgres import Column, PGEngine, PGVector, PGVectorStore
from langchain_postgres.v2.indexes import HNSWIndex, HNSWQueryOptions, IVFFlatIndex
from langchain_postgres.vectorstores import DistanceStrategy

DIMENSIONS = 16
ANIMALS = ["cat", "dog", "heron", "otter", "wren"]
PLACES = ["pond", "garden", "market", "library"]


class WordEmbeddings(Embeddings):
    """Adds up a seeded vector for each word. Whole numbers keep sums the same in any order."""

    def embed_query(self, text):
        words = [random.Random(word).choices(range(-40, 41), k=DIMENSIONS) for word in text.split()]
        return [float(sum(parts)) for parts in zip(*words, strict=True)]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def document(n, text=None):
    animal, place = ANIMALS[n % len(ANIMALS)], PLACES[n % len(PLACES)]
    metadata = {"n": n, "place": place, "animal": animal} | ({"rare": True} if n % 7 == 0 else {})
    return Document(text or f"{animal} {place} note{n}", id=str(uuid.UUID(int=n)), metadata=metadata)


def show(label, documents):
    print(label, [(d.id[-2:], d.page_content, sorted(d.metadata.items())) for d in documents])


def show_scores(label, scored):
    print(label, [(d.page_content, round(score, 4)) for d, score in scored])


FILTERS = [
    {"place": "pond"},
    {"n": {"$gte": 30}},
    {"n": {"$between": [5, 12]}},
    {"animal": {"$in": ["wren", "otter"]}},
    {"animal": {"$nin": ["cat", "dog"]}},
    {"place": {"$like": "%ar%"}},
    {"place": {"$ilike": "LIB%"}},
    {"rare": {"$exists": True}},
    {"$or": [{"n": {"$lt": 3}}, {"$and": [{"place": "market"}, {"animal": {"$ne": "cat"}}]}]},
    {"$not": {"place": "pond"}},
]


def exercise(store):
    print(len(store.add_documents([document(n) for n in range(40)])))
    show_scores("scores", store.similarity_search_with_score("cat pond", k=3))
    show("diverse", store.max_marginal_relevance_search("dog garden", k=3, fetch_k=10))
    show("retrieved", store.as_retriever(search_kwargs={"k": 2}).invoke("wren"))
    for condition in FILTERS:
        show(condition, store.similarity_search("cat pond", k=3, filter=condition))
    store.add_documents([document(1, "cat pond"), document(40)])
    store.delete([document(n).id for n in (0, 20)])
    show("changed", store.similarity_search("cat pond", k=3))
    show("by id", sorted(store.get_by_ids([document(n).id for n in (0, 1, 40)]), key=lambda d: d.id))


def collections(url):
    engine = sa.create_engine(url)

    def collection(name, **options):
        return PGVector(WordEmbeddings(), connection=engine, collection_name=name, **options)

    def count_rows():
        with engine.connect() as connection:
            print("rows", connection.scalar(sa.text("SELECT count(*) FROM langchain_pg_embedding")))

    notes = collection("notes", collection_metadata={"owner": "ada"})
    exercise(notes)
    other = collection("other", distance_strategy=DistanceStrategy.EUCLIDEAN)
    other.add_documents([document(n) for n in range(50, 55)])
    show_scores("other", other.similarity_search_with_score("cat pond", k=2))
    inspector = sa.inspect(engine)
    print(inspector.get_foreign_keys("langchain_pg_embedding"), inspector.get_indexes("langchain_pg_embedding"))
    count_rows()
    notes.delete_collection()
    count_rows()
    show("emptied", collection("other", pre_delete_collection=True).similarity_search("cat"))
    count_rows()

    async def without_blocking():
        store = PGVector(WordEmbeddings(), connection=url.render_as_string(), async_mode=True)
        await store.aadd_documents([document(n) for n in range(5)])
        show("async", await store.asimilarity_search("otter", k=1))

    asyncio.run(without_blocking())
    other.drop_tables()
    print(sa.inspect(engine).has_table("langchain_pg_collection"))
    engine.dispose()


def table(url):
    engine = PGEngine.from_connection_string(url)
    columns = [Column("n", "INTEGER", nullable=False), Column("place", "TEXT")]
    engine.init_vectorstore_table("notes", DIMENSIONS, metadata_columns=columns, overwrite_existing=True)
    store = PGVectorStore.create_sync(
        engine, WordEmbeddings(), "notes", metadata_columns=["n", "place"], index_query_options=HNSWQueryOptions(100)
    )
    exercise(store)
    # An index of one list is exact.
    for index in (HNSWIndex(name="by_graph"), IVFFlatIndex(name="by_list", lists=1)):
        store.apply_vector_index(index, concurrently=index.name == "by_list")
        store.reindex(index.name)
        print(store.is_valid_index(index.name))
        show_scores("indexed", store.similarity_search_with_score("heron market", k=3))
        store.drop_vector_index(index.name)
        print(store.is_valid_index(index.name))
    store.delete(filter={"place": "pond"})
    print(sorted(store.get(where={"n": {"$lt": 7}})["documents"]))
    engine.drop_table("notes")


address = sa.make_url(sys.argv[1]).set(query={})
collections(address.set(drivername="postgresql+psycopg"))
for driver in ("asyncpg", "psycopg"):
    table(address.set(drivername=f"postgresql+{driver}"))
