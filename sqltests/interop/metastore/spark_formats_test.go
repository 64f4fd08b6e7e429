//go:build interop && slow

package metastore

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/metastores"
)

func TestSparkWithEachFormat(t *testing.T) {
	hive := hiveAt(t, metastores.StartHive2(t))
	t.Run("Delta and Iceberg", func(t *testing.T) { worksWithDeltaAndIceberg(newFixture(t, hive)) })
	t.Run("Hudi", func(t *testing.T) { worksWithHudi(newFixture(t, hive)) })
}

func worksWithDeltaAndIceberg(f *fixture) {
	f.writeWithLibraries()
	f.push().is("create berg, create log")
	ice := "ice." + f.database
	require.Equal(f.t, []string{"1|a 3|b", "1|a 3|b"}, f.spark("formats-spark", fmt.Sprintf(`
		SELECT id, part FROM log ORDER BY id
		SELECT id, part FROM %[1]s.berg ORDER BY id
		INSERT INTO log VALUES (4, 'c')
		INSERT INTO %[1]s.berg VALUES (4, 'c')
		CREATE TABLE their_log USING delta PARTITIONED BY (part) LOCATION '$LAKE/data/log' AS SELECT 5 AS id, 'd' AS part
		CREATE TABLE %[1]s.their_berg USING iceberg LOCATION '$LAKE/data/berg' AS SELECT 6 AS id`, ice),
		"spark.driver.extraClassPath="+harness.Peer(f.t, "formats-jars")+"/*", "spark.databricks.delta.snapshotPartitions=1",
		"spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension", "spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog",
		"spark.sql.catalog.ice=org.apache.iceberg.spark.SparkCatalog", "spark.sql.catalog.ice.type=hive", "spark.sql.catalog.ice.uri="+f.uri,
		"spark.hadoop.iceberg.engine.hive.lock-enabled=false")) // this metastore has no tables for locks

	const sums = "SELECT (SELECT sum(id) FROM log), (SELECT sum(id) FROM berg), (SELECT id FROM their_log), (SELECT id FROM their_berg)"
	require.Equal(f.t, "8|8|5|6", rows(f.t, f.serve(), sums))
	f.isSettled()
	f.pull().is("create berg, create log, create their_berg, create their_log")
	require.Equal(f.t, "8|8|5|6", rows(f.t, f.connect(), sums))
	f.isSettled()
}

func worksWithHudi(f *fixture) {
	f.sql(`CREATE TABLE events (city text, id bigint, at timestamptz) USING hudi WITH (partition_by = 'city');
		INSERT INTO events VALUES ('Oslo', 1, '2025-01-02 03:04:05+00'), ('Rome', 2, NULL)`)
	f.hudi("v9_pending_compaction", "merged")
	f.push().is("create events +2, create merged +3, create merged_ro +3, create merged_rt +3")
	const everything = "SELECT id, name, part FROM %s ORDER BY id, part"
	connection := f.connect()
	merged, base := rows(f.t, connection, fmt.Sprintf(everything, "merged")), rows(f.t, connection, fmt.Sprintf(everything, "merged_ro"))
	require.NotEqual(f.t, merged, base)
	require.Equal(f.t, []string{"1|Oslo|2025-01-02 03:04:05 2|Rome|", merged, merged, base}, f.spark("hudi-spark",
		"SELECT id, city, at FROM events ORDER BY id\n"+fmt.Sprintf(everything+"\n"+everything+"\n"+everything, "merged", "merged_rt", "merged_ro")+`
		CREATE TABLE theirs USING hudi PARTITIONED BY (part) LOCATION '$LAKE/data/theirs' AS SELECT 5 AS id, 'd' AS part`,
		"spark.driver.extraClassPath="+harness.Peer(f.t, "hudi/hudi-spark3.5-bundle_2.12-1.2.0.jar"), "spark.serializer=org.apache.spark.serializer.KryoSerializer",
		"spark.sql.extensions=org.apache.spark.sql.hudi.HoodieSparkSessionExtension", "spark.sql.catalog.spark_catalog=org.apache.spark.sql.hudi.catalog.HoodieCatalog"))
	require.Equal(f.t, "5|d", rows(f.t, f.serve(), "SELECT id, part FROM theirs"))
	f.isSettled()
}
