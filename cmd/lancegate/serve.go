package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"lancegate/internal/catalog"
	"lancegate/internal/session"
	"lancegate/internal/store"
	"lancegate/pgwire"
)

const defaultCacheSize = "2GiB"

func serveCommand() *cobra.Command {
	var address, cacheSize string
	command := &cobra.Command{
		Use:   "serve LAKE",
		Short: "Serve the tables in a folder to PostgreSQL clients",
		Long: "Serve the Lance tables in the folder LAKE to PostgreSQL clients. LAKE/items.lance is the table items.\n" +
			"Any user and database name is accepted. Each flag can also be set as LANCEGATE_<FLAG>.",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			sessions, err := openLake(args[0], cacheSize)
			if err != nil {
				return err
			}
			listener, err := listen(command.Context(), address)
			if err != nil {
				return err
			}
			slog.InfoContext(command.Context(), "listening", "address", listener.Addr().String(), "lake", args[0])
			return pgwire.Serve(command.Context(), listener, sessions)
		},
	}
	command.Flags().StringVar(&address, "listen", "127.0.0.1:5432", "loopback address and port to listen on")
	command.Flags().StringVar(&cacheSize, "cache-size", defaultCacheSize, "memory for cached indexes, vectors and metadata")
	return command
}

func openLake(location, cacheSize string) (*session.Manager, error) {
	cacheBytes, err := humanize.ParseBytes(cacheSize)
	if err != nil || cacheBytes > math.MaxInt64 {
		return nil, fmt.Errorf("--cache-size %q is not a size such as 512MB or 4GiB", cacheSize)
	}
	if strings.Contains(location, "://") {
		return nil, errors.New("a lake must be a folder; object stores are not supported")
	}
	lake, err := store.OpenLocal(location)
	if err != nil {
		return nil, fmt.Errorf("cannot open the lake: %w", err)
	}
	return session.NewManager(catalog.New(lake, store.NewCache(int64(cacheBytes)))), nil
}

// listen refuses an address that other machines can reach, because anyone who connects may write.
func listen(ctx context.Context, address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	} else if !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("--listen %s is not a loopback address; the server has no login, so it listens on loopback only", address)
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", resolved.String())
}
