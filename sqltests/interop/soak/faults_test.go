//go:build interop

package soak

import (
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// faults is a proxy that shows what SeaweedFS cannot be made to: errors, lost and cut replies, and delays.
type faults struct {
	server                    *httptest.Server
	endpoint                  string
	real                      http.Handler
	isOn                      atomic.Bool
	requests, failed, delayed atomic.Int64
}

func startFaults(t *testing.T, endpoint string) *faults {
	t.Helper()
	target, err := url.Parse(endpoint)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport = &http.Transport{MaxIdleConnsPerHost: 256}
	forward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	f := &faults{real: forward}
	f.server = httptest.NewServer(f)
	t.Cleanup(f.server.Close)
	f.endpoint = f.server.URL
	return f
}

func (f *faults) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.requests.Add(1)
	switch dice := rand.N(200); {
	case !f.isOn.Load() || dice >= 8:
		f.real.ServeHTTP(w, r)
	case dice >= 4:
		f.delayed.Add(1)
		time.Sleep(rand.N(500 * time.Millisecond))
		f.real.ServeHTTP(w, r)
	case dice >= 2:
		f.failed.Add(1)
		_, _ = io.Copy(io.Discard, r.Body) // an unread body would reset the connection
		w.WriteHeader([]int{http.StatusInternalServerError, http.StatusServiceUnavailable}[dice-2])
	default:
		f.failed.Add(1)
		reply := httptest.NewRecorder()
		if f.real.ServeHTTP(reply, r); dice == 1 {
			maps.Copy(w.Header(), reply.Header())
			w.WriteHeader(reply.Code)
			_, _ = w.Write(reply.Body.Bytes()[:reply.Body.Len()/2])
			_ = http.NewResponseController(w).Flush()
		}
		panic(http.ErrAbortHandler)
	}
}
