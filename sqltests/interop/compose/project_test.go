//go:build interop

package compose

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

const password = "dummy-secret"

// service is an entry of the compose file, as Docker Compose has read it.
type service struct {
	Entrypoint, Command []string
	Environment         map[string]string
	Healthcheck         struct{ Test []string }
	DependsOn           map[string]struct{ Condition string } `json:"depends_on"`
}

// project runs services as processes. A loopback address stands in for each one's host name, and a folder for each volume.
type project struct {
	services        map[string]service
	hosts           map[string]string
	volumes, search string
	postgres        harness.Server
}

func readProject(t *testing.T, programs string) *project {
	t.Helper()
	read := exec.CommandContext(t.Context(), harness.Peer(t, "compose/bin/docker-compose"), "--file", harness.Root("docker/compose.yaml"), "config", "--format", "json")
	read.Env = []string{"PASSWORD=" + password, "HOME=" + t.TempDir()}
	var file struct{ Services map[string]service }
	require.NoError(t, json.Unmarshal([]byte(harness.Run(t, read)), &file))
	p := &project{services: file.Services, hosts: map[string]string{}, volumes: t.TempDir(), postgres: harness.StartPostgres(t)}
	p.search = strings.Join([]string{programs, harness.Peer(t, "seaweedfs/bin"), harness.Peer(t, "postgres/bin"), os.Getenv("PATH")}, ":")
	network := fmt.Sprintf("127.%d.%d.", 1+rand.N(250), rand.N(250))
	for name := range p.services {
		p.hosts[name] = fmt.Sprint(network, len(p.hosts)+1)
		require.NoError(t, os.Mkdir(p.volumes+"/"+name, 0o700))
	}
	return p
}

// command returns one that sees the service's variables and no others.
func (p *project) command(t *testing.T, name string, words ...string) *exec.Cmd {
	t.Helper()
	own := p.volumes + "/" + name
	places := []string{
		"0.0.0.0", p.hosts[name], "=/data", "=" + own, "/exchange", p.volumes, "-ip=s3", "-ip=" + p.hosts["s3"],
		"/opt/hive/conf", harness.Root("docker/metastore"), "/opt/hive/lib", harness.Peer(t, "hive4"),
	}
	for host, port := range map[string]string{"gateway": "5432", "metastore": "9083"} {
		places = append(places, host+":"+port, p.hosts[host]+":"+port, "/dev/tcp/"+host, "/dev/tcp/"+p.hosts[host])
	}
	local := strings.NewReplacer(append(places, "s3:8333", p.hosts["s3"]+":8333", "s3:9333", p.hosts["s3"]+":9333")...)
	command := exec.CommandContext(t.Context(), "env")
	for _, word := range words {
		command.Args = append(command.Args, local.Replace(word))
	}
	command.Dir, command.Env = own, []string{"PATH=" + p.search, "HOME=" + own}
	for variable, value := range p.services[name].Environment {
		if variable == "PGHOST" && value == "postgres" {
			host, port, _ := net.SplitHostPort(p.postgres.Address)
			value, command.Env = host, append(command.Env, "PGPORT="+port)
		}
		command.Env = append(command.Env, variable+"="+local.Replace(value))
	}
	return command
}

// up starts a service after those that it depends on. All that still run are killed when the test ends.
func (p *project) up(t *testing.T, name string, mustFinish bool, started map[string]bool) {
	t.Helper()
	if started[name] {
		return
	}
	s := p.services[name]
	started[name] = true
	for other, need := range s.DependsOn {
		p.up(t, other, need.Condition == "service_completed_successfully", started)
	}
	command := p.command(t, name, slices.Concat(s.Entrypoint, s.Command)...)
	if mustFinish {
		harness.Run(t, command)
		return
	}
	var log bytes.Buffer
	command.Stdout, command.Stderr = &log, &log
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		if _ = command.Wait(); t.Failed() {
			t.Logf("%s said, at the last:\n%s", name, log.Bytes()[max(log.Len()-3000, 0):])
		}
	})
	if check := s.Healthcheck.Test; check != nil {
		p.await(t, name, check[1:]...)
	}
}

func (p *project) await(t *testing.T, name string, words ...string) {
	t.Helper()
	require.Eventually(t, func() bool { return p.command(t, name, words...).Run() == nil }, 3*time.Minute, 300*time.Millisecond, "%s: %v", name, words)
}
