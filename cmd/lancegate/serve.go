package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"lancegate/internal/engine"
	"lancegate/internal/session"
	"lancegate/pgwire"
)

// resources holds the flags that say how much of the machine a lake may use.
type resources struct {
	cacheSize, queryMemory, tempFolder string
	s3                                 s3Flags
	catalog                            catalogFlags
}

var defaultResources = resources{cacheSize: "2GiB", queryMemory: "2GiB", s3: defaultS3Flags}

func serveCommand() *cobra.Command {
	var (
		address, certificate, key string
		limits                    resources
		options                   pgwire.Options
		isReadOnly, indexes       bool
		indexDelay                time.Duration
	)
	command := &cobra.Command{
		Use:   "serve LAKE",
		Short: "Serve the tables in a folder or on S3 to PostgreSQL clients",
		Long: "Serve the Lance tables in LAKE, a folder or s3://bucket/prefix, to PostgreSQL clients. LAKE/items.lance is the table items.\n" +
			"Without a password, anyone on this machine may connect. Each flag can also be set as LANCEGATE_<FLAG>.",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if indexDelay < time.Millisecond || indexDelay > 24*time.Hour {
				return errors.New("--index-delay must be between 1ms and 24h")
			}
			sessions, err := openLake(command.Context(), args[0], limits)
			if err != nil {
				return err
			}
			defer sessions.Close()
			cacheBytes, _ := parseSize("cache-size", limits.cacheSize) // openLake has checked it
			preferHugePages(cacheBytes + cacheBytes/2)
			if options.TLS, err = loadTLS(certificate, key); err != nil {
				return err
			}
			listener, err := listen(command.Context(), address, options)
			if err != nil {
				return err
			}
			if isReadOnly {
				sessions.RefuseWrites()
			} else if indexes {
				defer sessions.IndexInBackground(command.Context(), indexDelay)()
			}
			go sessions.LearnOIDs(command.Context())
			slog.InfoContext(command.Context(), "listening", "address", listener.Addr().String(), "lake", args[0])
			return pgwire.Serve(command.Context(), listener, sessions, options)
		},
	}
	command.Flags().StringVar(&address, "listen", "127.0.0.1:5432", "address and port to listen on; loopback only, unless there is a password")
	command.Flags().StringVar(&options.Password, "password", "", "password that clients must prove; safer as LANCEGATE_PASSWORD")
	command.Flags().StringVar(&options.User, "user", "", "the only user name that the password is good for (default any)")
	command.Flags().StringVar(&certificate, "tls-cert", "", "PEM file with the server's certificate chain")
	command.Flags().StringVar(&key, "tls-key", "", "PEM file with the certificate's private key")
	command.Flags().BoolVar(&isReadOnly, "read-only", false, "refuse every write, and index nothing in the background")
	command.Flags().BoolVar(&indexes, "background-indexing", true, "keep vector indexes up to date; =false leaves that to OPTIMIZE")
	command.Flags().DurationVar(&indexDelay, "index-delay", 10*time.Second, "how long after a write background indexing looks at its table")
	command.Flags().StringVar(&limits.cacheSize, "cache-size", defaultResources.cacheSize, "memory for cached indexes, vectors and metadata")
	command.Flags().StringVar(&limits.queryMemory, "query-memory", defaultResources.queryMemory, "memory that all joins, groupings and sorts share before they spill to disk")
	command.Flags().StringVar(&limits.tempFolder, "temp-dir", "", "folder in which large queries and index builds spill (default the system's)")
	limits.s3.define(command.Flags())
	limits.catalog.define(command.Flags())
	return command
}

func parseSize(flag, text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 {
		return 0, fmt.Errorf("--%s %q is not a size such as 512MB or 4GiB", flag, text)
	}
	return int64(size), nil
}

func openLake(ctx context.Context, location string, limits resources) (*session.Manager, error) {
	cacheBytes, err := parseSize("cache-size", limits.cacheSize)
	if err != nil {
		return nil, err
	}
	options := engine.Options{TempFolder: limits.tempFolder}
	if options.MemoryBytes, err = parseSize("query-memory", limits.queryMemory); err != nil {
		return nil, err
	} else if err := options.Check(); err != nil {
		return nil, err
	}
	names, err := openCatalog(ctx, location, cacheBytes, limits)
	if err != nil {
		return nil, err
	}
	return session.NewManager(names, options), nil
}

func loadTLS(certificate, key string) (*tls.Config, error) {
	if certificate == "" && key == "" {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(certificate, key)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key must name a certificate and its key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"postgresql"}}, nil
}

// listen lets other machines in only behind a password, because anyone who connects may write.
func listen(ctx context.Context, address string, options pgwire.Options) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	} else if options.Password == "" && options.User != "" {
		return nil, errors.New("--user needs a password")
	} else if options.Password == "" && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("--listen %s is not a loopback address; set a password with LANCEGATE_PASSWORD first", address)
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", resolved.String())
}
