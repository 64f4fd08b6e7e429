//go:build interop

package scale

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// segmentFiles counts the index segments in the lake, listed by a version or not.
func (c *cluster) segmentFiles() (count int) {
	prefix := strings.TrimPrefix(c.location, "s3://"+harness.Bucket+"/") + "/items.lance/_indices/"
	page, err := objects.Client.ListObjectsV2(c.Context(), &s3.ListObjectsV2Input{Bucket: new(harness.Bucket), Prefix: &prefix})
	require.NoError(c, err)
	for _, object := range page.Contents {
		if strings.HasSuffix(*object.Key, "/auxiliary.idx") {
			count++
		}
	}
	return count
}

func (c *cluster) indexCommits() string {
	return c.lake.query("SELECT count(*) FROM commits('items') WHERE operation = 'create_index'")[0]
}

func (c *cluster) isCovered() bool {
	plan := strings.Join(c.lake.query("EXPLAIN SELECT id FROM items ORDER BY v <-> $1 LIMIT 1", c.vector(0)), "\n")
	return strings.Contains(plan, "Covered Vector Search using near") && !strings.Contains(plan, "Unindexed")
}

func (c *cluster) await(what string, holds func() bool) {
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		require.True(c, time.Now().Before(deadline), what)
	}
}

// replicas has each of three gateways take writes, and index the rows of all, at the same time.
func replicas(t *testing.T) {
	t.Parallel()
	const rounds, batch = 4, 1100
	c := newCluster(t, 8)
	c.lake.run(createNear)
	c.restart("--background-indexing=true", "--index-delay=30ms", "--s3-delay=0")
	var writers sync.WaitGroup
	for i, g := range c.gateways {
		writer := g.Connect(t)
		writers.Go(func() {
			for round := range rounds {
				first := (i*rounds + round) * batch
				_, err := writer.Exec(t.Context(), fmt.Sprintf("INSERT INTO items SELECT i, 'item ' || i, i %% 30, "+
					"ARRAY[sin(i), cos(i), sin(3 * i), cos(5 * i), sin(7 * i), cos(11 * i), sin(13 * i), sqrt(i) / 99] FROM generate_series(%d, %d) i", first+1, first+batch))
				assert.NoError(t, err)
				_, err = writer.Exec(t.Context(), fmt.Sprintf("DELETE FROM items WHERE id BETWEEN %d AND %d", first+1, first+10))
				assert.NoError(t, err)
			}
		})
	}
	writers.Wait()
	c.await("the index covers every row", c.isCovered)
	c.await("each segment in the lake is one that a version has listed", func() bool { return fmt.Sprint(c.segmentFiles()) == c.indexCommits() })
	require.Equal(t, []string{"t"}, c.lake.query(fmt.Sprintf("SELECT %s <= 1 + %d", c.indexCommits(), 3*rounds)), "no rows make two versions")
	require.Equal(t, []string{fmt.Sprint(3 * rounds * (batch - 10))}, c.lake.query("SELECT count(*) FROM items"))
	c.attach(exactly)
	c.requireEqualAnswers()
}
