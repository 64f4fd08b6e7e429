//go:build interop

// Package s3 tests lakes on a real SeaweedFS. It is a package of its own because it sets the process's AWS_* variables.
package s3

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"lancegate/internal/store"
	"lancegate/internal/store/storetest"
	"lancegate/sqltests/internal/harness"
)

// server is set while TestS3 runs.
var server harness.ObjectStore

// cached never asks again by itself, so any change that a test sees was seen for another reason than time.
var cached = store.S3Options{Delay: time.Hour, MemoryBytes: 32 << 20}

func TestS3(t *testing.T) {
	server = harness.StartSeaweedFS(t)
	t.Run("conformance", conformance)
	t.Run("SQL cases", sqlCases)
	t.Run("pylance", pylance)
	t.Run("changes beside pylance", changesBesidePylance)
	t.Run("delay", delay)
	t.Run("rollback and drop", rollbackAndDrop)
	t.Run("refusals", refusals)
	t.Run("odd location", oddLocation)
	t.Run("replaced object", replacedObject)
	t.Run("program", program)
	t.Run("lost commits", lostCommits)
	t.Run("late commit", lateCommit)
	t.Run("flaky server", flakyServer)
	t.Run("ignored condition", ignoredCondition)
	t.Run("failed upload", failedUpload)
	t.Run("broken drop", brokenDrop)
	t.Run("renames", renames)
	t.Run("outage", outage)
	t.Run("wrong region", wrongRegion)
	t.Run("merged reads", mergedReads)
	t.Run("disk cache", diskCache)
	t.Run("long history", longHistory)
	t.Run("cold search", coldSearch)
	t.Run("allowed roots", allowedRoots)
	t.Run("pinned refs", pinnedRefs)
	t.Run("failing refs", failingRefs)
	t.Run("refs without the API", refsWithoutTheAPI)
}

const bucketURL = "s3://" + harness.Bucket + "/"

func newLocation() string { return bucketURL + rand.Text() + "/the lake" }

func open(t *testing.T, location string, options store.S3Options) *store.S3 {
	t.Helper()
	lake, err := store.OpenS3(t.Context(), location, options)
	require.NoError(t, err)
	return lake
}

// keysIn returns the keys below a location as the server lists them, but for those of the lake's record.
func keysIn(t *testing.T, location string) (keys []string) {
	t.Helper()
	prefix := strings.TrimPrefix(location, bucketURL) + "/"
	page, err := server.Client.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: new(harness.Bucket), Prefix: &prefix})
	require.NoError(t, err)
	for _, object := range page.Contents {
		if key := strings.TrimPrefix(*object.Key, prefix); !strings.HasPrefix(key, "_lancegate/") {
			keys = append(keys, key)
		}
	}
	return keys
}

// client is a connection to a gateway of its own.
type client struct {
	*pgx.Conn
	t *testing.T
}

func connect(t *testing.T, location string, options store.S3Options) client {
	t.Helper()
	return client{Conn: harness.StartGatewayOn(t, open(t, location, options), harness.Options{}).Connect(t), t: t}
}

func (c client) run(statements string) {
	c.t.Helper()
	_, err := c.Exec(c.t.Context(), statements)
	require.NoError(c.t, err)
}

func (c client) number(query string) (n int) {
	c.t.Helper()
	require.NoError(c.t, c.QueryRow(c.t.Context(), query).Scan(&n))
	return n
}

func (c client) fails(statements, code string) pgconn.PgError {
	c.t.Helper()
	_, err := c.Exec(c.t.Context(), statements)
	report, ok := errors.AsType[*pgconn.PgError](err)
	require.True(c.t, ok, "%s: %v", statements, err)
	require.Equal(c.t, code, report.Code, report.Message)
	return *report
}

func conformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (store.Store, string) {
		t.Helper()
		location, options := newLocation(), cached
		options.MemoryBytes, options.CacheFolder, options.CacheFolderBytes = 1<<20, t.TempDir(), 3<<20
		return open(t, location, options), location
	})
}
