// Package headroom keeps the process below a ceiling of resident memory, so that statements fail and the
// system has no cause to kill the server. Its state is global because that memory is. Without Watch there is no ceiling.
package headroom

import (
	"context"
	"math"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/prometheus/procfs"

	"lancegate/internal/sqlerr"
)

// period is short enough that the fastest allocation, about 2 GB a second on each processor, passes the ceiling by little.
const period = 25 * time.Millisecond

var (
	// ceiling is 0 for none. resident is the latest reading.
	ceiling, resident atomic.Int64
	// reserved is what callers of Reserve are about to take.
	reserved atomic.Int64
)

// Available returns the memory of the machine, or of the process's control group if that is less. It is 0 if neither is known.
func Available() int64 {
	machine, _ := memlimit.FromSystem()
	if group, err := memlimit.FromCgroup(); err == nil && group < machine {
		return int64(group)
	}
	return int64(machine)
}

// Watch sets the ceiling until stop is called. Of that, outside may be taken by code that is not Go's.
// For as long as the process holds more, and garbage is not the cause, it keeps calling relieve.
func Watch(limit, outside int64, relieve func(cause error)) (stop func()) {
	earlier := debug.SetMemoryLimit(-1)
	if earlier == math.MaxInt64 { // or else GOMEMLIMIT has set it
		debug.SetMemoryLimit(max(limit-outside, limit/2))
	}
	ceiling.Store(limit)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for ticks := time.Tick(period); ctx.Err() == nil; <-ticks {
			if measure() > limit && collect() > limit {
				relieve(errFull())
			}
		}
	}()
	return func() {
		cancel()
		<-ended
		ceiling.Store(0)
		debug.SetMemoryLimit(earlier)
	}
}

// measure gives 0 on a system without /proc, which so has no ceiling.
func measure() (bytes int64) {
	if self, err := procfs.Self(); err == nil {
		stat, _ := self.Stat()
		bytes = int64(stat.ResidentMemory())
	}
	resident.Store(bytes)
	return bytes
}

func collect() int64 {
	debug.FreeOSMemory()
	return measure()
}

// Check fails if the process is above the ceiling. It costs nanoseconds unless it is.
func Check() error { return admit(0) }

// Reserve comes before a step that cannot be cancelled. After it, the caller calls release, even if it was refused.
// A small step always passes, so that an operator can still look for the cause of a shortage.
func Reserve(bytes int64) (release func(), _ error) {
	const smallBytes = 64 << 20
	if bytes < smallBytes {
		return func() {}, nil
	}
	reserved.Add(bytes)
	return func() { reserved.Add(-bytes) }, admit(reserved.Load())
}

func admit(bytes int64) error {
	if limit := ceiling.Load(); limit > 0 && resident.Load()+bytes > limit && (bytes > limit || collect()+bytes > limit) {
		return errFull()
	}
	return nil
}

func errFull() error {
	return sqlerr.New(sqlerr.OutOfMemory, "out of memory").WithDetail("The server may hold %d MiB in all.", ceiling.Load()>>20).
		WithHint("Ask for less at once, close cursors and prepared statements, or start the server with a larger --max-memory.")
}
