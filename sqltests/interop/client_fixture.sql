-- What the client tests find on both servers. The schema sales exists already.
CREATE TABLE items (
    id bigint NOT NULL, title text, code varchar(8), price numeric(10,2), weight float8, stock int, sold boolean,
    made timestamptz, day date, tags text[], counts bigint[], doc jsonb, key uuid, photo bytea, embedding vector(3)
);
INSERT INTO items VALUES
    (1, 'lamp', 'a', 19.90, 1.5, 3, true, '2024-02-29 12:00:00.5+00', '2024-02-29', '{home,"a b"}', '{1,2}', '{"a": 1}',
     'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '\x00ff', '[1,0,0]'),
    (2, 'größe', 'b', 5, 0.1, 0, false, '1999-12-31 23:59:59+00', '1999-12-31', '{}', '{NULL}', '[]', NULL, '', '[0,1,0]'),
    (3, 'desk', 'a', 250, 30, 1, true, '2025-01-01 00:00:00+00', '2025-01-01', '{office}', '{}', 'null', NULL, NULL, '[1,1,0]'),
    (4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
CREATE INDEX items_near ON items USING hnsw (embedding vector_cosine_ops);
CREATE TABLE "Mixed Case" ("Name" char(3) NOT NULL, "order" smallint, at timestamp(3), took interval, ratio real, half halfvec(2));
CREATE TABLE sales.orders (id int NOT NULL, item bigint NOT NULL, quantity int);
INSERT INTO sales.orders VALUES (1, 1, 2), (2, 1, 1), (3, 3, 5);
