//go:build interop

// Package soak keeps the real program busy with 200 connections, on a real SeaweedFS behind a proxy that fails at random.
// It is a package of its own because it sets the process's AWS_* variables.
package soak

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

var length = flag.Duration("soak", 15*time.Second, "how long the soak lasts; from 5m on, its memory must be flat too")

// role is what some of the clients do, again and again, with a random pause up to a limit.
type role struct {
	name    string
	clients int
	pause   time.Duration
	step    func(*client) error
}

var roles = []role{
	{"search", 115, time.Second, (*client).search},
	{"analyse", 30, 8 * time.Second, (*client).analyse},
	{"insert", 20, 6 * time.Second, (*client).insert},
	{"transfer", 4, 6 * time.Second, (*client).transfer},
	{"cancel", 15, 8 * time.Second, (*client).cancel},
	{"hang up", 15, 8 * time.Second, (*client).hangUp},
	{"upkeep", 1, 10 * time.Second, (*client).keepUp},
}

// soak is what the clients share.
type soak struct {
	*testing.T
	server harness.Server

	lock sync.Mutex
	// outcomes counts each role's steps that went well, and those that ended in each SQLSTATE.
	outcomes map[string]int
	// inserts holds what each client was told of each row.
	inserts map[insert]fate
}

func (s *soak) count(outcome string) {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.outcomes[outcome]++
}

func TestSoak(t *testing.T) {
	program := harness.BuildProgram(t, t.TempDir())
	lake, faults := "s3://"+harness.Bucket+"/soak", startFaults(t, harness.StartSeaweedFS(t).Endpoint)
	s, address, monitor := &soak{T: t, outcomes: map[string]int{}, inserts: map[insert]fate{}}, harness.FreeAddress(t), harness.FreeAddress(t)
	s.server = harness.StartProcess(t, exec.CommandContext(t.Context(), program, "serve", lake, "--listen", address, "--monitor", monitor,
		"--s3-endpoint", faults.endpoint, "--cache-size", "64MiB", "--query-memory", "512MiB"), address)
	judge := s.connect(0)
	for _, statement := range setUp {
		_, err := judge.rows("%s", statement)
		require.NoError(t, err, statement)
	}
	require.NoError(t, judge.analyse())
	before := readGauges(t, monitor)

	faults.isOn.Store(true)
	busy, stop := context.WithTimeout(t.Context(), *length)
	defer stop()
	var clients sync.WaitGroup
	for i, r := range roles {
		for n := range r.clients {
			c := s.connect(1000*i + n + 1)
			clients.Go(func() { c.play(busy, r) })
		}
	}
	var samples []gauges
	for tick := time.Tick(*length / 100); busy.Err() == nil; <-tick {
		samples = append(samples, readGauges(t, monitor))
	}
	clients.Wait()
	faults.isOn.Store(false)

	for _, outcome := range slices.Sorted(maps.Keys(s.outcomes)) {
		fmt.Printf("%-30s %d\n", outcome, s.outcomes[outcome])
	}
	fmt.Printf("%d requests to S3, of which %d failed and %d were delayed\n", faults.requests.Load(), faults.failed.Load(), faults.delayed.Load())
	for _, r := range roles {
		assert.Positive(t, s.outcomes[r.name], r.name)
	}
	assert.Positive(t, faults.failed.Load())
	require.NoError(t, judge.checkInserts())
	require.NoError(t, judge.analyse())
	checkFlat(t, samples, *length >= 5*time.Minute)
	faults.server.CloseClientConnections()
	checkAtRest(t, before, monitor)
	harness.Run(t, exec.CommandContext(t.Context(), program, "check", lake))
}
