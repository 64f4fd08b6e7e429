package glue

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/stretchr/testify/require"

	"lancegate/internal/sqlerr"
)

// serve leads the AWS settings to a handler and nowhere else.
func serve(t *testing.T, handler http.HandlerFunc) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	settings := filepath.Join(t.TempDir(), "settings")
	require.NoError(t, os.WriteFile(settings, []byte("[other]\naws_access_key_id = dummy-other\naws_secret_access_key = dummy\n"), 0o600))
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "dummy-key", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_ENDPOINT_URL": server.URL,
		"AWS_CONFIG_FILE": settings + "-none", "AWS_SHARED_CREDENTIALS_FILE": settings,
	} {
		t.Setenv(name, value)
	}
}

func TestTheURIChoosesTheCatalogTheRegionAndTheKeys(t *testing.T) {
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		body := make([]byte, r.ContentLength)
		_, _ = r.Body.Read(body)
		_, _ = fmt.Fprintf(w, `{"DatabaseList": [{"Name": %q}]}`, r.Header.Get("Authorization")+string(body))
	})
	for uri, expected := range map[string]string{
		"glue": `dummy-key/\d+/us-east-1/[^{]*\{"MaxResults":100\}`,
		"glue://123456789012?region=eu-north-1&profile=other": `dummy-other/\d+/eu-north-1/.*"CatalogId":"123456789012"`,
	} {
		client, err := Open(t.Context(), uri)
		require.NoError(t, err)
		echoed, err := client.Databases(t.Context())
		require.NoError(t, err)
		require.Regexp(t, expected, echoed[0])
	}
	for _, uri := range []string{"glue:", "glue://key:secret@1", "glue://?secret=1", "glue://?profile=missing"} {
		_, err := Open(t.Context(), uri)
		require.Error(t, err, uri)
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestADenialIsNotRepeated(t *testing.T) {
	calls := 0
	serve(t, func(w http.ResponseWriter, _ *http.Request) {
		calls++
		http.Error(w, `{"__type": "AccessDeniedException", "Message": "no"}`, http.StatusBadRequest)
	})
	client, err := Open(t.Context(), "glue")
	require.NoError(t, err)
	_, err = client.Tables(t.Context(), "d")
	require.EqualError(t, err, "Glue refused GetTables: AccessDeniedException: no")
	require.True(t, sqlerr.Is(err, sqlerr.InsufficientPrivilege))
	require.Equal(t, 1, calls)
}

func TestAnUpdateKeepsWhatATableDoesNotSay(t *testing.T) {
	column := types.Column{Name: new("id"), Type: new("int"), Parameters: map[string]string{"pii": "no"}}
	table := tableOf("d", types.Table{
		Name: new("t"), Owner: new("ads"), Retention: 30, Description: new("from the console"), Parameters: map[string]string{commentParameter: "old"},
		StorageDescriptor: &types.StorageDescriptor{Columns: []types.Column{column}, NumberOfBuckets: 8, BucketColumns: []string{"id"}},
	})
	table.Comment = "new"
	input := tableInput(table)
	require.Equal(t, []any{"ads", int32(30), "from the console", "new"}, []any{*input.Owner, input.Retention, *input.Description, input.Parameters[commentParameter]})
	require.Equal(t, []any{[]types.Column{column}, int32(8)}, []any{input.StorageDescriptor.Columns, input.StorageDescriptor.NumberOfBuckets})
}
