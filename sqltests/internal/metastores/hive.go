// Package metastores starts real metastores on loopback, each behind a proxy that counts calls and injects faults.
package metastores

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// JavaOptions make a short-lived JVM start sooner.
const JavaOptions = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"

// sparkHome returns the folder of the pyspark package.
func sparkHome(tb testing.TB) string {
	tb.Helper()
	homes, err := filepath.Glob(harness.Peer(tb, "spark") + "/lib/python*/site-packages/pyspark")
	require.NoError(tb, err)
	require.Len(tb, homes, 1)
	return homes[0]
}

// StartHive2 starts the Hive Metastore 2.3 that Spark ships, and returns its address.
func StartHive2(tb testing.TB) string {
	tb.Helper()
	return startHive(tb, sparkHome(tb)+"/jars", harness.Root("sqltests/internal/metastores/Hive2.java"))
}

// StartHive4 starts a standalone Hive Metastore 4, and returns its address.
func StartHive4(tb testing.TB) string {
	tb.Helper()
	return startHive(tb, harness.Peer(tb, "hive4"), "org.apache.hadoop.hive.metastore.HiveMetaStore", "-p")
}

// startHive takes a program whose last argument is to be the port. Its database is Derby, in memory.
func startHive(tb testing.TB, jars string, program ...string) string {
	tb.Helper()
	folder, address := tb.TempDir(), harness.FreeAddress(tb)
	host, port, _ := net.SplitHostPort(address)
	var site strings.Builder
	for name, value := range map[string]string{
		"javax.jdo.option.ConnectionURL": "jdbc:derby:memory:hms;create=true", "datanucleus.schema.autoCreateAll": "true",
		"hive.metastore.schema.verification": "false", "hive.metastore.warehouse.dir": "file://" + folder + "/warehouse",
		"hive.metastore.thrift.bind.host": host, "metastore.thrift.bind.host": host,
		// The defaults of these name classes that the jars lack.
		"hive.async.log.enabled":        "false",
		"metastore.task.threads.always": "org.apache.hadoop.hive.metastore.events.EventCleanerTask",
		"metastore.expression.proxy":    "org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy",
	} {
		fmt.Fprintf(&site, "<property><name>%s</name><value>", name)
		require.NoError(tb, xml.EscapeText(&site, []byte(value)))
		site.WriteString("</value></property>\n")
	}
	require.NoError(tb, os.WriteFile(folder+"/hive-site.xml", []byte("<configuration>\n"+site.String()+"</configuration>\n"), 0o600))
	arguments := append(strings.Fields(JavaOptions), "-Xmx2g", "-Dfile.encoding=UTF-8", "--add-opens=java.base/java.net=ALL-UNNAMED", "-cp", folder+":"+jars+"/*")
	command := exec.CommandContext(tb.Context(), "java", append(append(arguments, program...), port)...)
	command.Env = append(os.Environ(), "LC_ALL=C.UTF-8")
	start(tb, command, folder, address)
	return address
}

// start runs a server in a folder until the test ends, and waits until it accepts connections.
func start(tb testing.TB, command *exec.Cmd, folder, address string) {
	tb.Helper()
	log, err := os.Create(folder + "/log")
	require.NoError(tb, err)
	command.Dir, command.Stdout, command.Stderr = folder, log, log
	require.NoError(tb, command.Start())
	ended := make(chan struct{})
	go func() {
		_ = command.Wait()
		close(ended)
	}()
	tb.Cleanup(func() {
		<-ended
		require.NoError(tb, log.Close())
		if said, _ := os.ReadFile(log.Name()); tb.Failed() {
			tb.Logf("%s said, at the last:\n%s", command.Path, said[max(len(said)-3000, 0):])
		}
	})
	for deadline := time.Now().Add(5 * time.Minute); !holdsConnections(tb.Context(), address); {
		select {
		case <-ended:
			tb.Fatalf("%s ended", command.Path)
		case <-time.After(100 * time.Millisecond):
			require.True(tb, time.Now().Before(deadline), "%s did not start", command.Path)
		}
	}
}

// holdsConnections is not fooled by the listener that found the port, which a process that is just being forked may still have open.
func holdsConnections(ctx context.Context, address string) bool {
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer connection.Close() //nolint:errcheck // nothing was written
	_ = connection.SetDeadline(time.Now().Add(time.Second))
	_, err = connection.Read(make([]byte, 1))
	return errors.Is(err, os.ErrDeadlineExceeded)
}
