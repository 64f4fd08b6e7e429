package pgwire

import (
	"crypto/tls"
	"net"
	"net/http/httptest"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"lancegate/internal/catalog"
	"lancegate/internal/engine"
	"lancegate/internal/session"
	"lancegate/internal/store"
)

// serveWith returns a function that logs in, runs a query, and reports whether the connection was encrypted.
func serveWith(t *testing.T, options Options) func(user, password, sslMode string) (bool, error) {
	t.Helper()
	lake, err := store.OpenLocal(t.TempDir())
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	served := make(chan error)
	go func() {
		served <- Serve(t.Context(), listener, session.NewManager(catalog.New(lake, nil), engine.Options{}), options)
	}()
	t.Cleanup(func() { require.NoError(t, <-served) })
	return func(user, password, sslMode string) (bool, error) {
		config, err := pgconn.ParseConfig("postgres://" + listener.Addr().String() + "/lake?sslmode=" + sslMode)
		require.NoError(t, err)
		config.User, config.Password = user, password
		connection, err := pgconn.ConnectConfig(t.Context(), config)
		if err != nil {
			return false, err
		}
		results, err := connection.Exec(t.Context(), "SELECT current_user").ReadAll()
		require.NoError(t, err)
		require.Equal(t, user, string(results[0].Rows[0][0]))
		_, encrypted := connection.Conn().(*tls.Conn)
		return encrypted, connection.Close(t.Context())
	}
}

func TestPasswordLogin(t *testing.T) {
	for _, password := range []string{"plain", "größe, = 東京"} {
		logIn := serveWith(t, Options{User: "reader", Password: password})
		_, err := logIn("reader", password, "prefer")
		require.NoError(t, err)
		for _, wrong := range [][2]string{{"reader", password + "x"}, {"reader", ""}, {"other", password}} {
			_, err = logIn(wrong[0], wrong[1], "disable")
			require.ErrorContains(t, err, "28P01")
		}
		_, err = logIn("reader", password, "require")
		require.ErrorContains(t, err, "refused TLS")
	}
}

func TestTLS(t *testing.T) {
	// The standard library's test server is a ready source of a certificate.
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	logIn := serveWith(t, Options{Password: "secret", TLS: &tls.Config{Certificates: donor.TLS.Certificates}})
	for mode, expected := range map[string]bool{"require": true, "disable": false} {
		encrypted, err := logIn("anyone", "secret", mode)
		require.NoError(t, err)
		require.Equal(t, expected, encrypted)
	}
}
