package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"math/big"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func verifierOf(t *testing.T, typed string) string {
	t.Helper()
	var output bytes.Buffer
	command := rootCommand()
	command.SetArgs([]string{"password"})
	command.SetIn(strings.NewReader(typed))
	command.SetOut(&output)
	require.NoError(t, command.ExecuteContext(t.Context()))
	return strings.TrimSpace(output.String())
}

func TestTheUsersFileReloads(t *testing.T) {
	users := "users:\n  reader:\n    password: " + verifierOf(t, "first-secret\r\n") + "\n    read: public.*\n"
	file := saved(t, users)
	s := startServing(t, "--users", file)
	reader := s.as("reader:first-secret")
	require.ErrorContains(t, s.execute(reader, "CREATE TABLE t (a int)"), "42501")
	for _, wrong := range []string{"reader:second-secret", "third-secret:x"} {
		_, err := s.logIn(wrong, "disable")
		require.ErrorContains(t, err, "28P01")
	}

	require.NoError(t, os.WriteFile(file, []byte("users:\n  reader:\n    password: fourth-secret\n"), 0o600))
	s.awaitLog("not reloaded.*line 3")
	s.as("reader:first-secret")

	require.NoError(t, os.WriteFile(file, []byte(strings.Replace(users, "read:", "write:", 1)), 0o600))
	s.awaitLog("msg=reloaded")
	require.NoError(t, s.execute(reader, "CREATE TABLE t (a int)"))
	assert.Contains(t, s.log(), `"login refused" user=reader`)
	assert.NotRegexp(t, "secret|SCRAM-SHA-256[$]", s.log())
}

// selfSigned returns a certificate and its key, in one text.
func selfSigned(t *testing.T, serial int64) string {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})) + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}

func TestTLSCanBeRequiredAndRenewed(t *testing.T) {
	file := saved(t, selfSigned(t, 1))
	s := startServing(t, "--tls-cert", file, "--tls-key", file, "--require-tls")
	serial := func() int64 {
		connection, err := s.logIn("anyone", "require")
		require.NoError(t, err)
		return connection.Conn().(*tls.Conn).ConnectionState().PeerCertificates[0].SerialNumber.Int64()
	}
	_, err := s.logIn("anyone", "disable")
	require.ErrorContains(t, err, "28000")
	require.EqualValues(t, 1, serial())
	require.NoError(t, os.WriteFile(file, []byte(selfSigned(t, 2)), 0o600))
	s.awaitLog("msg=reloaded")
	require.EqualValues(t, 2, serial())
}

func TestASessionCannotLiftTheServersLimits(t *testing.T) {
	s := startServing(t, "--max-connections", "1", "--statement-timeout", "500ms", "--idle-transaction-timeout", "50ms")
	first := s.as("anyone")
	_, err := s.logIn("anyone", "disable")
	require.ErrorContains(t, err, "53300")
	require.NoError(t, s.execute(first, "SET statement_timeout = 0; SET idle_in_transaction_session_timeout = '1h'"))
	require.ErrorContains(t, s.execute(first, "SELECT pg_sleep(600)"), "57014")
	require.NoError(t, s.execute(first, "BEGIN"))
	s.requireEnd(first, "25P03")
	s.as("anyone")
}

func TestASilentClientIsDropped(t *testing.T) {
	socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", startServing(t, "--login-timeout", "20ms").address)
	require.NoError(t, err)
	_, err = io.ReadAll(socket)
	require.NoError(t, err)
	require.NoError(t, socket.Close())
}
