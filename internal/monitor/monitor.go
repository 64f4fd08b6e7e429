// Package monitor shows a server to its operator: metrics for Prometheus, health over HTTP, and slow statements in the log.
package monitor

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/singleflight"

	"lancegate/internal/session"
	"lancegate/internal/sqlerr"
)

// pingTimeout is how long the lake may take to answer before the server counts as not ready.
const pingTimeout = 5 * time.Second

// Monitor implements session.Observer.
type Monitor struct {
	sessions *session.Manager
	slow     time.Duration
	seconds  prometheus.Histogram
	failures *prometheus.CounterVec
	pings    singleflight.Group
}

// Watch starts to observe some sessions. It logs each statement that takes longer than slow, unless that is 0.
func Watch(sessions *session.Manager, slow time.Duration) *Monitor {
	m := &Monitor{sessions: sessions, slow: slow}
	m.seconds = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "lancegate_statement_seconds", Help: "Time from the start of a statement until its rows are sent.",
		Buckets: prometheus.ExponentialBuckets(0.0001, 3, 15),
	})
	m.failures = prometheus.NewCounterVec(prometheus.CounterOpts{Name: "lancegate_errors_total", Help: "Errors sent to clients."}, []string{"sqlstate"})
	sessions.Observe(m)
	return m
}

// Ran implements session.Observer.
func (m *Monitor) Ran(statement session.Ran) {
	if m.seconds.Observe(statement.Duration.Seconds()); m.slow == 0 || statement.Duration < m.slow {
		return
	}
	code := sqlerr.SuccessfulCompletion
	if statement.Failure != nil {
		code = sqlerr.From(statement.Failure).Code
	}
	slog.Warn("slow statement", "seconds", statement.Duration.Seconds(), "user", statement.User, "pid", statement.ProcessID,
		"sqlstate", string(code), "statement", statement.Redacted())
}

// Failed implements session.Observer.
func (m *Monitor) Failed(code sqlerr.Code) { m.failures.WithLabelValues(string(code)).Inc() }

// Handler serves /metrics, /health and /ready. The server stops being ready when running ends.
func (m *Monitor) Handler(running context.Context) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.seconds, m.failures, prometheus.CollectorFunc(m.collect),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /health", func(reply http.ResponseWriter, _ *http.Request) { http.Error(reply, "ok", http.StatusOK) })
	routes.HandleFunc("GET /ready", func(reply http.ResponseWriter, _ *http.Request) {
		switch {
		case running.Err() != nil:
			http.Error(reply, "shutting down", http.StatusServiceUnavailable)
		case m.ping(running) != nil:
			http.Error(reply, "the lake cannot be listed", http.StatusServiceUnavailable)
		default:
			http.Error(reply, "ok", http.StatusOK)
		}
	})
	return routes
}

// ping asks the lake once for all who wait. The cause goes to the log, since anyone may ask.
func (m *Monitor) ping(ctx context.Context) error {
	_, err, _ := m.pings.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(ctx, pingTimeout)
		defer cancel()
		err := m.sessions.Ping(ctx)
		if err != nil {
			slog.WarnContext(ctx, "the lake cannot be listed", "error", err)
		}
		return nil, err
	})
	return err
}

func (m *Monitor) collect(metrics chan<- prometheus.Metric) {
	sessions := prometheus.NewDesc("lancegate_sessions", "Open sessions, by their state in pg_stat_activity.", []string{"state"}, nil)
	for state, count := range m.sessions.Sessions() {
		metrics <- prometheus.MustNewConstMetric(sessions, prometheus.GaugeValue, float64(count), state)
	}
	ofCache := func(name, help string, kind prometheus.ValueType, value int64) {
		metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc("lancegate_cache_"+name, help, nil, nil), kind, float64(value))
	}
	usage := m.sessions.CacheUsage()
	ofCache("capacity_bytes", "The most that the cache holds.", prometheus.GaugeValue, usage.Capacity)
	ofCache("used_bytes", "What the cache holds.", prometheus.GaugeValue, usage.Bytes)
	ofCache("loads_total", "Values that were missed and then loaded.", prometheus.CounterValue, usage.Loads)
	ofCache("loaded_bytes_total", "The size of those values.", prometheus.CounterValue, usage.LoadedBytes)
	ofCache("evictions_total", "Values dropped to make room.", prometheus.CounterValue, usage.Evictions)
}
