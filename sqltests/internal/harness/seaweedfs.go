package harness

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
)

// The bucket and the made-up accounts of a test's SeaweedFS. The reader has the same secret, and cannot write.
const (
	Bucket      = "lakes"
	S3Key       = "dummy-writer"
	S3ReaderKey = "dummy-reader"
	S3Secret    = "dummy-secret"
)

// ObjectStore is a running SeaweedFS.
type ObjectStore struct {
	Endpoint string
	// Client reaches the server past the gateway's own store.
	Client *s3.Client
}

// StartSeaweedFS starts an S3 server with one bucket. Until the test ends, the AWS_* variables
// lead this process and its children to that server and nowhere else, so the test cannot be parallel.
func StartSeaweedFS(tb testing.TB) ObjectStore {
	tb.Helper()
	folder := tb.TempDir()
	accounts := filepath.Join(folder, "accounts.json")
	require.NoError(tb, os.WriteFile(accounts, fmt.Appendf(nil, `{"identities": [
		{"name": "writer", "credentials": [{"accessKey": %q, "secretKey": %[3]q}], "actions": ["Admin", "Read", "List", "Write"]},
		{"name": "reader", "credentials": [{"accessKey": %[2]q, "secretKey": %[3]q}], "actions": ["Read", "List"]}]}`,
		S3Key, S3ReaderKey, S3Secret), 0o600))
	args := []string{
		"-logtostderr", "server", "-dir=" + folder, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=100MiB", "-filer.localSocket=filer.sock",
		"-s3", "-s3.config=" + accounts, "-s3.iam=false", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock",
	}
	var (
		endpoint string
		held     []net.Listener // until all are chosen, so that no port is chosen twice
	)
	for _, name := range strings.Fields("master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc s3.port.grpc s3.port") {
		listener := listen(tb)
		held, endpoint = append(held, listener), "http://"+listener.Addr().String()
		args = append(args, fmt.Sprintf("-%s=%d", name, listener.Addr().(*net.TCPAddr).Port))
	}
	ConfineAWS(tb, endpoint, folder)
	for _, listener := range held {
		require.NoError(tb, listener.Close())
	}

	// The end of the context kills it: asked to stop, it takes more than 20 seconds.
	var log bytes.Buffer
	command := exec.CommandContext(tb.Context(), Peer(tb, "seaweedfs/bin/weed"), args...)
	command.Dir, command.Stderr = folder, &log
	require.NoError(tb, command.Start())
	tb.Cleanup(func() {
		if _ = command.Wait(); tb.Failed() {
			tb.Logf("SeaweedFS said, at the last:\n%s", log.Bytes()[max(log.Len()-2000, 0):])
		}
	})
	client := s3.New(s3.Options{
		BaseEndpoint: &endpoint, UsePathStyle: true, Region: "us-east-1", Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(S3Key, S3Secret, ""),
	})
	require.Eventually(tb, func() bool {
		_, _ = client.CreateBucket(tb.Context(), &s3.CreateBucketInput{Bucket: new(Bucket)})
		_, err := client.PutObject(tb.Context(), &s3.PutObjectInput{
			Bucket: new(Bucket), Key: new("ready/" + rand.Text()), Body: strings.NewReader("yes"), IfNoneMatch: new("*"),
		})
		return err == nil
	}, 2*time.Minute, 100*time.Millisecond, "SeaweedFS did not start")
	return ObjectStore{Endpoint: endpoint, Client: client}
}

// ConfineAWS replaces all AWS settings of the machine.
func ConfineAWS(tb testing.TB, endpoint, folder string) {
	tb.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			tb.Setenv(name, "") // so that it is restored
			require.NoError(tb, os.Unsetenv(name))
		}
	}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": S3Key, "AWS_SECRET_ACCESS_KEY": S3Secret, "AWS_REGION": "us-east-1",
		"AWS_ENDPOINT_URL": endpoint, "AWS_ENDPOINT": endpoint, "AWS_ALLOW_HTTP": "true",
		"AWS_CONFIG_FILE": filepath.Join(folder, "no-config"), "AWS_SHARED_CREDENTIALS_FILE": filepath.Join(folder, "no-credentials"),
	} {
		tb.Setenv(name, value)
	}
}
