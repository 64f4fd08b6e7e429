package pgwire

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"lancegate/internal/access"
	"lancegate/internal/catalog"
	"lancegate/internal/engine"
	"lancegate/internal/session"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// script is a client that has said all it has to say, and keeps the replies.
type script struct {
	net.Conn
	said    io.Reader
	replies bytes.Buffer
}

func (s *script) Read(into []byte) (int, error)   { return s.said.Read(into) }
func (s *script) Write(reply []byte) (int, error) { return s.replies.Write(reply) }

func encoded(tb testing.TB, messages ...pgproto3.FrontendMessage) (stream []byte) {
	tb.Helper()
	for _, message := range messages {
		var err error
		stream, err = message.Encode(stream)
		require.NoError(tb, err)
	}
	return stream
}

var fuzzStartup = &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "u"}}

// converse returns the kinds of the replies, which must be well formed and report no bug.
func converse(t *testing.T, s *server, said []byte) (kinds string) {
	t.Helper()
	socket, _ := net.Pipe()
	client := &script{Conn: socket, said: bytes.NewReader(said)}
	s.loggingIn.Add(1)
	s.serve(t.Context(), client)
	require.Empty(t, s.connections)
	require.Zero(t, s.loggingIn.Load())

	// Until a startup message has come, the only N is the byte that declines encryption.
	replies := bytes.TrimLeft(client.replies.Bytes(), "N")
	for frontend := pgproto3.NewFrontend(bytes.NewReader(replies), io.Discard); len(replies) > 0; {
		reply, err := frontend.Receive()
		require.NoError(t, err)
		if report, isError := reply.(*pgproto3.ErrorResponse); isError {
			require.NotEqual(t, sqlerr.InternalError, report.Code, report.Message)
		}
		kinds, replies = kinds+string(replies[0]), replies[1+binary.BigEndian.Uint32(replies[1:]):]
	}
	return kinds
}

func fuzzServer(f *testing.F) *server {
	f.Helper()
	lake, err := store.OpenLocal(f.TempDir())
	require.NoError(f, err)
	sessions := session.NewManager(catalog.New(lake, nil), engine.Options{TempFolder: f.TempDir()})
	f.Cleanup(sessions.Close)
	require.NoError(f, sessions.SetLimits(session.Limits{Statement: time.Second}))
	return &server{sessions: sessions, connections: map[uint32]*connection{}}
}

func FuzzMessages(f *testing.F) {
	s, table := fuzzServer(f), &pgproto3.Query{String: "CREATE TEMP TABLE t (a int, v vector(2))"}
	for _, seed := range [][]pgproto3.FrontendMessage{
		{&pgproto3.Query{String: "SELECT 1; SHOW TimeZone"}, &pgproto3.FunctionCall{Function: 1}, &pgproto3.Terminate{}},
		{
			&pgproto3.Parse{Name: "s", Query: "SELECT $1, $2::vector, $3", ParameterOIDs: []uint32{23, 0, 1007}}, &pgproto3.Describe{ObjectType: 'S', Name: "s"},
			&pgproto3.Bind{
				PreparedStatement: "s", DestinationPortal: "p", ParameterFormatCodes: []int16{1, 1, 0}, ResultFormatCodes: []int16{1},
				Parameters: [][]byte{{0, 0, 0, 7}, {0, 1, 0, 0, 0x3f, 0x80, 0, 0}, []byte("{1,NULL}")},
			},
			&pgproto3.Describe{ObjectType: 'P', Name: "p"}, &pgproto3.Execute{Portal: "p", MaxRows: 1}, &pgproto3.Flush{},
			&pgproto3.Execute{Portal: "p"}, &pgproto3.Close{ObjectType: 'S', Name: "s"}, &pgproto3.Sync{},
		},
		{table, &pgproto3.Query{String: "COPY t FROM STDIN"}, &pgproto3.CopyData{Data: []byte("1\t[1,2]\n")}, &pgproto3.CopyDone{}, &pgproto3.Query{String: "COPY t TO STDOUT"}},
		{table, &pgproto3.Parse{Query: "COPY t FROM STDIN BINARY"}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.CopyFail{Message: "no"}, &pgproto3.Sync{}},
	} {
		f.Add(encoded(f, seed...))
	}
	f.Fuzz(func(t *testing.T, said []byte) {
		require.Regexp(t, "^RKS+Z", converse(t, s, append(encoded(t, fuzzStartup), said...)))
	})
}

func FuzzLogin(f *testing.F) {
	s := fuzzServer(f)
	verifier, err := access.NewVerifier("secret")
	require.NoError(f, err)
	s.verifier = &verifier
	f.Add(encoded(f, &pgproto3.CancelRequest{ProcessID: 1, SecretKey: []byte{1, 2, 3, 4}}))
	f.Add(encoded(f, &pgproto3.GSSEncRequest{}, &pgproto3.SSLRequest{}, fuzzStartup,
		&pgproto3.SASLInitialResponse{AuthMechanism: scramMechanism, Data: []byte("n,,n=,r=abc")},
		&pgproto3.SASLResponse{Data: []byte("c=biws,r=abc,p=AAAA")}, &pgproto3.Query{String: "SELECT 1"}))
	f.Fuzz(func(t *testing.T, said []byte) {
		require.Regexp(t, "^v?R{0,2}E?$", converse(t, s, said), "nobody gets in without the password")
	})
}
