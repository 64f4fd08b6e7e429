package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"lancegate/internal/headroom"
	"lancegate/internal/session"
	"lancegate/pgwire"
)

// server holds the flags of serve.
type server struct {
	limits              resources
	access              accessFlags
	monitor             monitorFlags
	isReadOnly, indexes bool
	maxMemory           string
	indexDelay          time.Duration
}

func serveCommand() *cobra.Command {
	s := server{limits: defaultResources}
	command := &cobra.Command{
		Use:   "serve LAKE",
		Short: "Serve the tables in a folder or on S3 to PostgreSQL clients",
		Long: "Serve the tables in LAKE, a folder or s3://bucket/prefix, to PostgreSQL clients. LAKE/items.lance is the table items.\n" +
			"Without users or a password, anyone on this machine may connect. Each flag can also be set as LANCEGATE_<FLAG>, or in the file of --config.",
		Example: "  lancegate serve lake\n  lancegate serve s3://bucket/lake --listen :5432 --users users.yaml --monitor 127.0.0.1:9187",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := s.monitor.startLog(command.ErrOrStderr()); err != nil {
				return err
			}
			return s.serve(command.Context(), args[0])
		},
	}
	flags := command.Flags()
	flags.String(configFlag, "", "YAML file that gives the other flags their values")
	flags.BoolVar(&s.isReadOnly, "read-only", false, "refuse every write, and index nothing in the background")
	flags.BoolVar(&s.indexes, "background-indexing", true, "keep vector indexes up to date; =false leaves that to OPTIMIZE")
	flags.DurationVar(&s.indexDelay, "index-delay", 10*time.Second, "how long after a write background indexing looks at its table")
	flags.StringVar(&s.maxMemory, "max-memory", "", "most that the process may hold before statements fail; 0 for no limit (default 90% of the machine or container)")
	s.limits.define(flags)
	s.access.define(flags)
	s.monitor.define(flags)
	return command
}

// serve returns once ctx has ended and the clients are gone.
func (s *server) serve(ctx context.Context, lake string) error {
	if s.indexDelay < time.Millisecond || s.indexDelay > 24*time.Hour {
		return errors.New("--index-delay must be between 1ms and 24h")
	}
	sessions, err := openLake(ctx, lake, s.limits)
	if err != nil {
		return err
	}
	defer sessions.Close()
	stopLimiting, err := s.limitMemory(ctx, sessions)
	if err != nil {
		return err
	}
	defer stopLimiting()
	preferHugePages(sessions.CacheUsage().Capacity * 3 / 2)
	if err := s.access.apply(ctx, sessions); err != nil {
		return err
	}
	stopMonitor, err := s.monitor.watch(ctx, sessions)
	if err != nil {
		return err
	}
	defer stopMonitor()
	listener, err := s.access.listen(ctx)
	if err != nil {
		return err
	}
	if s.isReadOnly {
		sessions.RefuseWrites()
	} else if s.indexes {
		defer sessions.IndexInBackground(ctx, s.indexDelay)()
	}
	go sessions.LearnOIDs(ctx)
	slog.InfoContext(ctx, "listening", "address", listener.Addr().String(), "lake", lake, "version", version())
	defer context.AfterFunc(ctx, func() { slog.InfoContext(ctx, "draining", "timeout", s.access.wire.Drain.String()) })()
	defer slog.InfoContext(ctx, "stopped")
	return pgwire.Serve(ctx, listener, sessions, s.access.wire)
}

func (s *server) limitMemory(ctx context.Context, sessions *session.Manager) (stop func(), err error) {
	limit := headroom.Available() / 10 * 9
	if s.maxMemory != "" {
		limit, err = parseSize("max-memory", s.maxMemory)
	}
	const least = 256 << 20
	switch {
	case err != nil || limit == 0:
		return func() {}, err
	case limit < least && s.maxMemory != "":
		return nil, fmt.Errorf("--max-memory must be at least %d MiB, or 0", least>>20)
	case sessions.PlannedMemory() > limit:
		slog.WarnContext(ctx, "--cache-size and --query-memory together exceed --max-memory, so statements may fail for want of memory", "limit", limit)
	}
	return sessions.LimitMemory(limit), nil
}
