package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/spf13/pflag"

	"lancegate/internal/monitor"
	"lancegate/internal/session"
)

// monitorFlags holds the flags that say what the server tells its operator.
type monitorFlags struct {
	address, logFormat, logLevel string
	slow                         time.Duration
}

func (f *monitorFlags) define(flags *pflag.FlagSet) {
	flags.StringVar(&f.address, "monitor", "", "address and port for /metrics, /health and /ready over HTTP (default none)")
	flags.StringVar(&f.logFormat, "log-format", "text", "form of the log on standard error: text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "least level that is logged: debug, info, warn or error")
	flags.DurationVar(&f.slow, "slow-statement", 5*time.Second, "log statements that take longer, without their constants; 0 for none")
}

func (f *monitorFlags) startLog(out io.Writer) error {
	var level slog.Level
	if level.UnmarshalText([]byte(f.logLevel)) != nil {
		return errors.New("--log-level is debug, info, warn or error")
	}
	switch options := (&slog.HandlerOptions{Level: level}); f.logFormat {
	case "text":
		slog.SetDefault(slog.New(slog.NewTextHandler(out, options)))
	case "json":
		slog.SetDefault(slog.New(slog.NewJSONHandler(out, options)))
	default:
		return errors.New("--log-format is text or json")
	}
	return nil
}

// watch serves the endpoints until stop is called, and so through the drain that follows the end of ctx.
func (f *monitorFlags) watch(ctx context.Context, sessions *session.Manager) (stop func(), _ error) {
	watcher := monitor.Watch(sessions, f.slow)
	if f.address == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", f.address)
	if err != nil {
		return nil, fmt.Errorf("--monitor: %w", err)
	}
	const timeout = 30 * time.Second
	server := &http.Server{Handler: watcher.Handler(ctx), ReadTimeout: timeout, WriteTimeout: timeout}
	go func() { _ = server.Serve(listener) }() // it ends only when closed
	slog.InfoContext(ctx, "monitoring", "url", "http://"+listener.Addr().String())
	return func() { _ = server.Close() }, nil
}
