//go:build interop

package scale

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func setUpAgain(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 8, "--s3-delay=0")
	c.add(300)
	c.lake.run(`CREATE TABLE "It's" (k int, _distance text, "a ""v""" halfvec(1)); INSERT INTO "It's" SELECT i, 'far', ARRAY[i] FROM generate_series(1, 9) i`)
	const census = "SELECT count(*), count(DISTINCT id) FROM lake_shards.items_v($1, 1000)"
	check := func(servers string) {
		c.attach()
		require.Equal(t, []string{"300|300"}, c.local.query(census, c.vector(0)))
		require.Equal(t, []string{"4|0.25", "5|0.75"}, c.local.query(`SELECT k, distance FROM lake_shards."It's_a ""v"""('[4.25]', 2)`))
		require.Equal(t, []string{servers}, c.local.query("SELECT string_agg(srvname, ' ' ORDER BY srvname) FROM pg_foreign_server"))
	}
	for range 2 {
		check("lake lake_shard1of3 lake_shard2of3 lake_shard3of3")
	}
	c.lake.run("ALTER TABLE items ADD COLUMN note text DEFAULT 'new'; ALTER TABLE items DROP COLUMN title")
	c.gateways = c.gateways[1:]
	check("lake lake_shard1of2 lake_shard2of2")
	require.Equal(t, []string{"new"}, c.local.query("SELECT note FROM lake_shards.items_v($1, 1)", c.vector(0)))

	c.local.run("CREATE VIEW own AS SELECT id FROM lake_shards.items_v('[0,0,0,0,0,0,0,0]', 1000)")
	c.lake.run("ALTER TABLE items ADD COLUMN later int")
	c.restart("--s3-delay=0")
	check("lake lake_shard1of3 lake_shard2of3 lake_shard3of3")
	require.Equal(t, []string{"300"}, c.local.query("SELECT count(*) FROM own"))
}

// withoutPgvector also has odd names, and roles that are no superusers and so must give a password.
func withoutPgvector(t *testing.T) {
	t.Parallel()
	const password, name = `it's \ secret`, `My "Lake's"`
	c := newCluster(t, 8)
	c.add(300)
	c.restart("--password", password)
	owner, reader := c.database+"_owner", c.database+"_reader"
	c.local.run("DROP EXTENSION vector; CREATE EXTENSION postgres_fdw; CREATE ROLE " + owner + " LOGIN; CREATE ROLE " + reader + " LOGIN;" +
		"GRANT USAGE ON FOREIGN DATA WRAPPER postgres_fdw TO " + owner + "; GRANT CREATE ON DATABASE " + c.database + " TO " + owner)
	c.connect(owner).run(c.setUpSQL("--name", name, "--role", reader, "--password", password, exactly))
	c.connect(owner).run(c.setUpSQL("--name", name, "--role", reader, exactly))
	vector := c.vector(0)
	for _, role := range []string{owner, reader} {
		require.Equal(t, c.lake.query("SELECT id, v FROM items ORDER BY v <-> $1 LIMIT 10", vector),
			c.connect(role).query(`SELECT id, v FROM "My ""Lake's""_shards".items_v($1, 10)`, vector))
	}
}
