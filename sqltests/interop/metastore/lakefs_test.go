//go:build interop

package metastore

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"lancegate/internal/store"
	"lancegate/sqltests/internal/harness"
)

// exportsFromLakeFS has a bucket of SeaweedFS stand for a repository, and a fake for lakeFS's listing, which gives one object a page.
func exportsFromLakeFS(f *fixture) {
	t, glueEndpoint := f.t, os.Getenv("AWS_ENDPOINT_URL")
	objects := harness.StartSeaweedFS(t)
	t.Setenv("AWS_ENDPOINT_URL_GLUE", glueEndpoint)
	require.NoError(t, os.WriteFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"),
		[]byte("[storage]\naws_access_key_id="+harness.S3Key+"\naws_secret_access_key="+harness.S3Secret+"\n"), 0o600))
	paths := []string{"t/p=a b/0.parquet", "t/p=a b/1.parquet", "t/p=c/0.parquet"}
	for _, path := range paths {
		_, err := objects.Client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new(harness.Bucket), Key: new("main/" + path), Body: strings.NewReader(parquetFile(t, 1))})
		require.NoError(t, err)
	}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key, _, _ := r.BasicAuth(); key != harness.S3ReaderKey || r.URL.Path != "/api/v1/repositories/"+harness.Bucket+"/refs/main/objects/ls" || r.FormValue("prefix") != "t/" {
			http.NotFound(w, r)
			return
		}
		i := slices.Index(paths, r.FormValue("after")) + 1
		_ = json.NewEncoder(w).Encode(map[string]any{
			"results":    []any{map[string]string{"path": paths[i], "path_type": "object", "physical_address": "s3://storage/data/" + "xyz"[i:i+1]}},
			"pagination": map[string]any{"has_more": i+1 < len(paths), "next_offset": paths[i]},
		})
	}))
	defer api.Close()
	direct, err := store.OpenS3(t.Context(), "s3://"+harness.Bucket, store.S3Options{})
	require.NoError(t, err)

	t.Setenv("AWS_ACCESS_KEY_ID", harness.S3ReaderKey) // so only the profile can write
	f.lake = "s3://" + harness.Bucket
	require.Contains(t, f.run("push", "--schema", "main", "--lake-uri", "lakefs://repo"), "1 create\nstatus 0")
	require.Equal(t, "lakefs://repo/main/t", f.entry("t").Location)
	export := []string{"--schema", "main", "--symlinks", f.lake + "/exports", "--symlinks-profile", "storage", "--lakefs-api"}
	require.Contains(t, f.run("push", append(export, api.URL+"/elsewhere")...), "lakeFS's API answered 404")
	require.Contains(t, f.run("push", append(export, api.URL, "--adopt")...), "1 update\nstatus 0")
	require.Contains(t, f.run("diff", append(export, api.URL)...), "status 0")
	list, err := store.ReadAll(t.Context(), direct, "exports/"+f.database+"/t/p=a b/symlink.txt")
	require.NoError(t, err)
	require.Equal(t, "s3://storage/data/x\ns3://storage/data/y\n", string(list))
	require.Equal(t, f.lake+"/exports/"+f.database+"/t", f.entry("t").Location)
}
