package crash

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/internal/sqlerr"
)

func TestEveryWriteSurvivesAFailureAndACrashAtEveryCall(t *testing.T) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // failed tidying is logged
	text, err := os.ReadFile("testdata/writes")
	require.NoError(t, err)
	var before image
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if setup, isSetup := strings.CutPrefix(line, "given "); isSetup {
			s := start(t, nil)
			for step := range strings.SplitSeq(setup, "; ") {
				require.NoError(t, s.run(step), step)
			}
			before = s.disk.after(losesNothing)
			s.close()
		} else if line != "" && line[0] != '#' {
			w := &sweep{write: line, before: before, known: map[[sha256.Size]byte]string{}}
			t.Run(line[:min(len(line), 48)], func(t *testing.T) {
				t.Parallel()
				w.t = t
				w.run()
			})
		}
	}
}

// sweep tries one write under all faults.
type sweep struct {
	t      *testing.T
	write  string
	before image
	// states holds the old state, then those at which the write may stop, then the new one.
	states []string
	// known holds the states of the images that have been opened.
	known map[[sha256.Size]byte]string
}

func (w *sweep) run() {
	steps := strings.Split(w.write, " | ")
	for n := range len(steps) + 1 {
		s := start(w.t, w.before)
		require.NoError(w.t, s.run(strings.Join(steps[:n], " | ")))
		state, _, err := s.state()
		require.NoError(w.t, err)
		w.states = append(w.states, state)
		s.close()
	}
	calls := w.crashAtEachCall()
	firstChange := slices.IndexFunc(calls, func(c call) bool { return c.changes })
	require.GreaterOrEqual(w.t, firstChange, 0, "it writes nothing")
	for at, c := range calls {
		w.fail(at, failsOnce)
		if c.changes && c.name != "sync" {
			w.fail(at, losesReply)
		}
		if at > firstChange && (c.changes || calls[at-1].changes) {
			w.fail(at, failsForGood)
		}
	}
	w.t.Logf("%d calls, %d images", len(calls), len(w.known))
}

// crashAtEachCall lets the write succeed, and opens what a crash before each call would have left.
func (w *sweep) crashAtEachCall() (calls []call) {
	s := start(w.t, w.before)
	defer s.close()
	var lock sync.Mutex
	images := map[string]image{}
	s.lake.around = func(c call, run func() error) error {
		lock.Lock()
		if calls = append(calls, c); c.changes {
			for _, crash := range []loss{losesNothing, losesBytes, losesAll} {
				images[fmt.Sprintf("%s before call %d, %s %s", crash, len(calls)-1, c.name, c.key)] = s.disk.after(crash)
			}
		}
		lock.Unlock()
		return run()
	}
	err := s.run(w.write)
	require.NoError(w.t, err)
	s.lake.around = justRun
	w.judge(s, err, "no failure")
	for event, left := range images {
		w.expect(w.states, w.reopen(left, event), event)
	}
	return calls
}

type fault string

const (
	failsOnce    fault = "fails"
	losesReply   fault = "takes effect but fails"
	failsForGood fault = "fails, as do all later ones"
)

func (w *sweep) fail(at int, kind fault) {
	s := start(w.t, w.before)
	defer s.close()
	var (
		lock  sync.Mutex
		count int
		event string
	)
	s.lake.around = func(c call, run func() error) error {
		lock.Lock()
		n := count
		if count++; n == at {
			event = fmt.Sprintf("call %d, %s %s, %s", n, c.name, c.key, kind)
		}
		lock.Unlock()
		// Calls that run at once may come in another order than before, so this one may only read.
		if n < at || n > at && kind != failsForGood {
			return run()
		} else if kind == losesReply && c.changes {
			_ = run()
		}
		return c.failure()
	}
	err := s.run(w.write)
	s.lake.around = justRun
	w.judge(s, err, fmt.Sprintf("%s (%v)", event, err))
}

// judge holds the lake to what the client was told: as the same server sees it, and after each kind of crash.
func (w *sweep) judge(s *server, told error, event string) {
	allowed := w.states[len(w.states)-1:]
	if sqlerr.Is(told, sqlerr.TransactionResolutionUnknown) {
		allowed = w.states
	} else if told != nil {
		allowed = w.states[:1]
		require.Equal(w.t, sqlerr.IOError, sqlerr.From(told).Code, event)
	}
	for _, crash := range []loss{losesBytes, losesAll} {
		event := fmt.Sprintf("%s, then %s", event, crash)
		w.expect(allowed, w.reopen(s.disk.after(crash), event), event)
	}
	state := w.carryOn(s, event)
	w.expect(allowed, state, event)
	if told != nil && state == w.states[0] && strings.Contains(event, ", sync ") {
		// The server has just repeated the write, perhaps in folders that the failed one made.
		event += ", then a second try and " + string(losesAll)
		wanted, _, err := s.state()
		require.NoError(w.t, err, event)
		require.Equal(w.t, wanted, w.reopen(s.disk.after(losesAll), event), event)
	}
}

func (w *sweep) expect(allowed []string, state, event string) {
	if !slices.Contains(allowed, state) {
		require.Equal(w.t, allowed[len(allowed)-1], state, event)
	}
}

func (w *sweep) reopen(left image, event string) string {
	digest := left.digest()
	if _, isKnown := w.known[digest]; !isKnown {
		s := start(w.t, left)
		defer s.close()
		w.known[digest] = w.carryOn(s, event)
	}
	return w.known[digest]
}

// carryOn returns the lake's state, and checks that the next write works: the same one if it has not landed.
func (w *sweep) carryOn(s *server, event string) string {
	state, writes, err := s.state()
	require.NoError(w.t, err, event)
	next := w.write
	if state != w.states[0] {
		next = strings.Join(append(writes, "CREATE VIEW afterwards AS SELECT 1"), "; ")
	}
	require.NoError(w.t, s.run(next), "%s; next %s", event, next)
	return state
}
