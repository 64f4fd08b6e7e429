//go:build interop

package s3

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/internal/store"
)

// proxy stands before SeaweedFS to count requests, and to show the faults that it cannot be made to
// show: lost replies, 500s, slow-downs, truncated bodies, an ignored condition and a wrong region.
type proxy struct {
	options  store.S3Options
	real     http.Handler
	handler  atomic.Pointer[http.HandlerFunc]
	requests atomic.Int64
}

func startProxy(t *testing.T, options store.S3Options) *proxy {
	t.Helper()
	target, err := url.Parse(server.Endpoint)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { hangUp() }
	p := &proxy{options: options, real: forward}
	p.mend()
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.requests.Add(1)
		p.handler.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	p.options.Endpoint = front.URL
	return p
}

// on has fault serve the requests that match, in place of any earlier fault.
func (p *proxy) on(matches func(*http.Request) bool, fault http.HandlerFunc) {
	p.handler.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if matches(r) {
			fault(w, r)
		} else {
			p.real.ServeHTTP(w, r)
		}
	})))
}

func (p *proxy) mend() { p.on(always, p.real.ServeHTTP) }

func always(*http.Request) bool { return true }

func isCommit(r *http.Request) bool {
	return r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".manifest")
}

func once(matches func(*http.Request) bool) func(*http.Request) bool {
	var done atomic.Bool
	return func(r *http.Request) bool { return matches(r) && !done.Swap(true) }
}

func hangUp() { panic(http.ErrAbortHandler) }

func answer(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = httputil.DumpRequest(r, true) // an unread body would reset the connection
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, r.Header.Get("Authorization"))
	}
}

func (p *proxy) forward(r *http.Request) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	p.real.ServeHTTP(reply, r)
	return reply
}

func (p *proxy) loseReply(_ http.ResponseWriter, r *http.Request) {
	p.forward(r)
	hangUp()
}

func (p *proxy) truncateReply(w http.ResponseWriter, r *http.Request) {
	reply := p.forward(r)
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes()[:reply.Body.Len()/2])
	_ = http.NewResponseController(w).Flush()
	hangUp()
}
