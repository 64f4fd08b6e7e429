package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"lancegate/internal/access"
	"lancegate/internal/session"
	"lancegate/pgwire"
)

// accessFlags holds the flags that say who may connect, and for how long.
type accessFlags struct {
	address, usersFile, certificate, key string
	wire                                 pgwire.Options
	limits                               session.Limits
}

func (f *accessFlags) define(flags *pflag.FlagSet) {
	flags.StringVar(&f.address, "listen", "127.0.0.1:5432", "address and port to listen on; loopback only, unless there are users or a password")
	flags.StringVar(&f.usersFile, "users", "", "YAML file of users, their verifiers and their grants; changes to it apply at once")
	flags.StringVar(&f.wire.Password, "password", "", "one password for the whole lake, in place of --users; safer as LANCEGATE_PASSWORD")
	flags.StringVar(&f.wire.User, "user", "", "the only user name that --password is good for (default any)")
	flags.StringVar(&f.certificate, "tls-cert", "", "PEM file with the server's certificate chain; a renewed one applies at once")
	flags.StringVar(&f.key, "tls-key", "", "PEM file with the certificate's private key")
	flags.BoolVar(&f.wire.RequireTLS, "require-tls", false, "refuse clients that do not use TLS")
	flags.IntVar(&f.limits.Sessions, "max-connections", 10_000, "most clients at once; 0 for no limit")
	flags.DurationVar(&f.wire.LoginTimeout, "login-timeout", time.Minute, "how long a client may take to log in")
	flags.DurationVar(&f.limits.Statement, "statement-timeout", 0, "how long a statement may take, whatever a session sets (default no limit)")
	flags.DurationVar(&f.limits.IdleTransaction, "idle-transaction-timeout", 0, "how long a client may idle in a transaction, whatever it sets (default no limit)")
	flags.DurationVar(&f.wire.Drain, "drain-timeout", 20*time.Second, "how long transactions may go on after SIGTERM or SIGINT")
}

func (f *accessFlags) check() error {
	switch {
	case f.wire.Password == "" && f.wire.User != "":
		return errors.New("--user needs a password")
	case f.wire.Password != "" && f.usersFile != "":
		return errors.New("give --users or a password, not both")
	case f.wire.RequireTLS && f.certificate == "":
		return errors.New("--require-tls needs --tls-cert and --tls-key")
	case f.wire.LoginTimeout <= 0:
		return errors.New("--login-timeout must be above 0")
	case f.limits.Sessions < 0, f.limits.Statement < 0, f.limits.IdleTransaction < 0, f.wire.Drain < 0:
		return errors.New("--max-connections and the timeouts cannot be negative")
	}
	return nil
}

// apply also keeps the users and the certificate up to date, until ctx ends.
func (f *accessFlags) apply(ctx context.Context, sessions *session.Manager) error {
	if err := f.check(); err != nil {
		return err
	} else if err := sessions.SetLimits(f.limits); err != nil {
		return err
	} else if err := f.watchCertificate(ctx); err != nil || f.usersFile == "" {
		return err
	}
	return watchFiles(ctx, "--users "+f.usersFile, func(contents [][]byte) error {
		users, err := access.ParseUsers(contents[0])
		if err == nil {
			sessions.SetUsers(users)
		}
		return err
	}, f.usersFile)
}

func (f *accessFlags) watchCertificate(ctx context.Context) error {
	if f.certificate == "" && f.key == "" {
		return nil
	}
	var current atomic.Pointer[tls.Certificate]
	f.wire.TLS = &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil },
		NextProtos:     []string{"postgresql"},
	}
	return watchFiles(ctx, "--tls-cert and --tls-key must name a certificate and its key", func(contents [][]byte) error {
		pair, err := tls.X509KeyPair(contents[0], contents[1])
		if err == nil {
			current.Store(&pair)
		}
		return err
	}, f.certificate, f.key)
}

// listen lets other machines in only behind a password, because without one anyone who connects may write.
func (f *accessFlags) listen(ctx context.Context) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", f.address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	} else if f.wire.Password == "" && f.usersFile == "" && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("--listen %s is not a loopback address; give --users, or a password in LANCEGATE_PASSWORD, first", f.address)
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", resolved.String())
}
