package sqltests

import (
	"encoding/binary"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// wireClient speaks the protocol message by message.
type wireClient struct {
	*pgproto3.Frontend
	t      *testing.T
	socket net.Conn
}

func wireDial(t *testing.T, server harness.Server) *wireClient {
	t.Helper()
	socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	require.NoError(t, socket.SetDeadline(time.Now().Add(time.Minute))) // so that a missing answer names its test
	return &wireClient{Frontend: pgproto3.NewFrontend(socket, socket), t: t, socket: socket}
}

func wireLogIn(t *testing.T, server harness.Server) *wireClient {
	t.Helper()
	c := wireDial(t, server)
	c.expect("AuthenticationOk BackendKeyData Ready(I)", wireStartup(pgproto3.ProtocolVersion30, "user", "u"))
	return c
}

func wireStartup(version uint32, pairs ...string) *pgproto3.StartupMessage {
	startup := &pgproto3.StartupMessage{ProtocolVersion: version, Parameters: map[string]string{}}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		startup.Parameters[pairs[0]] = pairs[1]
	}
	return startup
}

func wireQuery(text string) *pgproto3.Query { return &pgproto3.Query{String: text} }

// expect sends messages, and compares the answers up to the last one that want names.
func (c *wireClient) expect(want string, messages ...pgproto3.FrontendMessage) {
	c.t.Helper()
	for _, message := range messages {
		c.Send(message)
	}
	require.NoError(c.t, c.Flush())
	var got []string
	for _, wanted := range strings.Fields(want) {
		if got = append(got, c.next()); got[len(got)-1] != wanted {
			break
		}
	}
	require.Equal(c.t, want, strings.Join(got, " "))
}

func (c *wireClient) next() string {
	word, err := harness.NextMessage(c.Frontend)
	if err != nil {
		c.t.Log(err)
	}
	return word
}

var (
	wireBind    = &pgproto3.Bind{}
	wireExecute = &pgproto3.Execute{}
	wireSync    = &pgproto3.Sync{}
)

func wireWithTable(t *testing.T) (harness.Server, *wireClient) {
	t.Helper()
	server := harness.StartGateway(t, t.TempDir())
	c := wireLogIn(t, server)
	c.expect("CREATE_TABLE INSERT_0_3 Ready(I)", wireQuery("CREATE TABLE t (a int); INSERT INTO t VALUES (1), (2), (3)"))
	return server, c
}

func TestWireStartup(t *testing.T) {
	server := harness.StartGateway(t, t.TempDir())
	wireDial(t, server).expect("FATAL(28000) closed", wireStartup(pgproto3.ProtocolVersion30, "database", "d"))
	wireDial(t, server).expect("FATAL(42704) closed", wireStartup(pgproto3.ProtocolVersion30, "user", "u", "nope", "1"))

	c := wireDial(t, server)
	c.expect("", &pgproto3.SSLRequest{})
	answer := make([]byte, 1)
	_, err := c.socket.Read(answer)
	require.NoError(t, err)
	assert.Equal(t, "N", string(answer))
	c.expect("NegotiateProtocolVersion AuthenticationOk BackendKeyData Ready(I)",
		wireStartup(pgproto3.ProtocolVersion32, "user", "u", "options", "-c lancegate.recall=0.5 --statement-timeout=1h"))
	c.expect("RESET RowDescription [0.5] SHOW RowDescription [1h] SHOW Ready(I)", wireQuery("RESET ALL; SHOW lancegate.recall; SHOW statement_timeout"))
}

func TestWireStatementsAndPortals(t *testing.T) {
	_, c := wireWithTable(t)
	named := &pgproto3.Parse{Name: "s", Query: "SELECT a FROM t WHERE a > $1"}
	bind := func(portal string, values ...[]byte) *pgproto3.Bind {
		return &pgproto3.Bind{PreparedStatement: "s", DestinationPortal: portal, Parameters: values}
	}
	c.expect("ParseComplete ParameterDescription RowDescription", named, &pgproto3.Describe{ObjectType: 'S', Name: "s"}, &pgproto3.Flush{})
	c.expect("BindComplete RowDescription [3] SELECT_1 SELECT_0 Ready(I)", bind("", []byte("2")), &pgproto3.Describe{ObjectType: 'P'}, wireExecute, wireExecute, wireSync)
	c.expect("ERROR(42P05) Ready(I)", named, wireSync)
	c.expect("ERROR(08P01) Ready(I)", bind(""), wireSync)
	c.expect("ERROR(22P02) Ready(I)", bind("", []byte("x")), wireSync)
	c.expect("ERROR(22P03) Ready(I)", &pgproto3.Bind{PreparedStatement: "s", ParameterFormatCodes: []int16{1}, Parameters: [][]byte{{1}}}, wireSync)
	c.expect("BindComplete ERROR(42P03) Ready(I)", bind("p", nil), bind("p", nil), wireSync)
	c.expect("CloseComplete ERROR(26000) Ready(I)", &pgproto3.Close{ObjectType: 'S', Name: "s"}, bind("", nil), wireSync)
	c.expect("ERROR(42601) Ready(I)", &pgproto3.Parse{Query: "SELECT 1; SELECT 2"}, wireSync)
	c.expect("ParseComplete BindComplete NoData EmptyQueryResponse Ready(I)", &pgproto3.Parse{}, wireBind, &pgproto3.Describe{ObjectType: 'P'}, wireExecute, wireSync)
	c.expect("EmptyQueryResponse Ready(I)", wireQuery("; -- nothing"))
	c.expect("ERROR(08P01) Ready(I) ERROR(08P01) Ready(I)", &pgproto3.Describe{ObjectType: 'X'}, wireSync, &pgproto3.Close{ObjectType: 'X'}, wireSync)
}

func TestWireSuspendedPortals(t *testing.T) {
	_, c := wireWithTable(t)
	parse, bind, two := &pgproto3.Parse{Query: "SELECT a FROM t"}, &pgproto3.Bind{DestinationPortal: "p"}, &pgproto3.Execute{Portal: "p", MaxRows: 2}
	c.expect("ParseComplete BindComplete [1] [2] PortalSuspended Ready(I)", parse, bind, two, wireSync)
	c.expect("ERROR(34000) Ready(I)", two, wireSync)

	// In a block the portal outlives a Sync, and does not see later writes.
	c.expect("BEGIN Ready(T)", wireQuery("BEGIN"))
	c.expect("ParseComplete BindComplete [1] [2] PortalSuspended Ready(T)", parse, bind, two, wireSync)
	c.expect("INSERT_0_1 Ready(T)", wireQuery("INSERT INTO t VALUES (4)"))
	c.expect("[3] SELECT_1 Ready(T)", two, wireSync)
	c.expect("COMMIT Ready(I)", wireQuery("COMMIT"))
	c.expect("ERROR(34000) Ready(I)", two, wireSync)
}

func TestWireSavepointsKeepEarlierPortalsOnly(t *testing.T) {
	_, c := wireWithTable(t)
	open := func(name, query string) {
		c.expect("ParseComplete BindComplete [1] PortalSuspended Ready(T)",
			&pgproto3.Parse{Query: query}, &pgproto3.Bind{DestinationPortal: name}, &pgproto3.Execute{Portal: name, MaxRows: 1}, wireSync)
	}
	next := func(want, name string) { c.expect(want, &pgproto3.Execute{Portal: name, MaxRows: 1}, wireSync) }
	c.expect("BEGIN Ready(T)", wireQuery("BEGIN"))
	open("early", "SELECT a FROM t")
	open("failing", "SELECT 1 / (2 - a) FROM t")
	open("fetched", "SELECT 1 / (2 - a) FROM t")
	c.expect("SAVEPOINT Ready(T)", wireQuery("SAVEPOINT s"))
	open("late", "SELECT a FROM t")
	c.expect("ROLLBACK Ready(T)", wireQuery("ROLLBACK TO s"))
	next("ERROR(34000) Ready(E)", "late")
	next("ERROR(25P02) Ready(E)", "early")
	c.expect("ROLLBACK Ready(T)", wireQuery("ROLLBACK TO s"))

	// One that has failed must not go on with the row after.
	next("ERROR(22012) Ready(E)", "failing")
	c.expect("ROLLBACK ERROR(22012) Ready(E)", wireQuery("ROLLBACK TO s; MOVE fetched"))
	for _, name := range []string{"failing", "fetched"} {
		c.expect("ROLLBACK Ready(T)", wireQuery("ROLLBACK TO s"))
		next("ERROR(55000) Ready(E)", name)
	}
	c.expect("ROLLBACK Ready(T)", wireQuery("ROLLBACK TO s"))
	next("[2] PortalSuspended Ready(T)", "early")
}

func TestWirePortalsOutliveAnotherStatementsTimeout(t *testing.T) {
	_, c := wireWithTable(t)
	one := &pgproto3.Execute{Portal: "p", MaxRows: 1}
	c.expect("BEGIN Ready(T)", wireQuery("BEGIN"))
	c.expect("ParseComplete BindComplete [1] PortalSuspended Ready(T)",
		&pgproto3.Parse{Query: "SELECT a || pg_sleep(0)::text FROM t"}, &pgproto3.Bind{DestinationPortal: "p"}, one, wireSync)
	c.expect("SAVEPOINT SET Ready(T)", wireQuery("SAVEPOINT s; SET LOCAL statement_timeout = 5"))
	c.expect("ERROR(57014) Ready(E)", wireQuery("CREATE TABLE slow AS SELECT pg_sleep(3600)::text"))
	c.expect("ROLLBACK Ready(T)", wireQuery("ROLLBACK TO s"))
	c.expect("[2] PortalSuspended Ready(T)", one, wireSync)
}

func TestWireCursorsAndPortalsReachEachOther(t *testing.T) {
	_, c := wireWithTable(t)
	c.expect("BEGIN DECLARE_CURSOR Ready(T)", wireQuery("BEGIN; DECLARE c CURSOR FOR SELECT a FROM t"))
	c.expect("RowDescription [1] PortalSuspended Ready(T)", &pgproto3.Describe{ObjectType: 'P', Name: "c"}, &pgproto3.Execute{Portal: "c", MaxRows: 1}, wireSync)
	c.expect("RowDescription [2] FETCH_1 Ready(T)", wireQuery("FETCH c"))
	c.expect("ParseComplete BindComplete Ready(T)", &pgproto3.Parse{Query: "SELECT a FROM t"}, &pgproto3.Bind{DestinationPortal: "p"}, wireSync)
	c.expect("MOVE_2 Ready(T)", wireQuery("MOVE 2 p"))
	c.expect("[3] SELECT_1 CloseComplete Ready(T)", &pgproto3.Execute{Portal: "p"}, &pgproto3.Close{ObjectType: 'P', Name: "c"}, wireSync)
	c.expect("ERROR(34000) Ready(E)", wireQuery("FETCH c"))
}

func TestWirePipeline(t *testing.T) {
	_, c := wireWithTable(t)
	insert, fail := &pgproto3.Parse{Query: "INSERT INTO t VALUES (4)"}, &pgproto3.Parse{Query: "SELECT 1 / (a - 2) FROM t"}
	// An error takes back what came before it, and skips what follows, up to the Sync.
	c.expect("ParseComplete BindComplete INSERT_0_1 ParseComplete BindComplete [-1] ERROR(22012) Ready(I) ParseComplete BindComplete INSERT_0_1 Ready(I)",
		insert, wireBind, wireExecute, fail, wireBind, wireExecute, insert, wireBind, wireExecute, wireSync, insert, wireBind, wireExecute, wireSync)
	c.expect("RowDescription [4] SELECT_1 Ready(I)", wireQuery("SELECT count(*) FROM t"))

	c.expect("BEGIN ERROR(42703) Ready(E)", wireQuery("BEGIN; SELECT nope"))
	c.expect("ERROR(25P02) Ready(E)", insert, wireBind, wireExecute, wireSync)
	c.expect("ParseComplete BindComplete ROLLBACK Ready(I)", &pgproto3.Parse{Query: "COMMIT"}, wireBind, wireExecute, wireSync)

	// Any simple query ends the implicit transaction, even an empty one.
	c.expect("ParseComplete BindComplete INSERT_0_1 EmptyQueryResponse Ready(I)", insert, wireBind, wireExecute, wireQuery(""))
	c.expect("ERROR(42703) Ready(I)", wireQuery("SELECT nope"))
	c.expect("RowDescription [5] SELECT_1 Ready(I)", wireQuery("SELECT count(*) FROM t"))
}

func TestWireInterruptedCopyCommitsNothing(t *testing.T) {
	server, c := wireWithTable(t)
	start, rows := wireQuery("COPY t FROM STDIN"), &pgproto3.CopyData{Data: []byte(strings.Repeat("9\n", 100_000))}
	c.expect("CopyInResponse ERROR(57014) Ready(I)", start, rows, &pgproto3.CopyFail{Message: "no"})
	c.expect("CopyInResponse ERROR(22P02) Ready(I)", start, &pgproto3.CopyData{Data: []byte("x\n")}, rows, rows, &pgproto3.CopyDone{})

	// Closing only one direction lets the test see the server finish.
	vanishing := wireLogIn(t, server)
	vanishing.expect("CopyInResponse", start, rows)
	require.NoError(t, vanishing.socket.(*net.TCPConn).CloseWrite())
	vanishing.expect("closed")
	wireLogIn(t, server).expect("CopyInResponse FATAL(08P01) closed", start, rows, wireQuery("COMMIT"))
	wireLogIn(t, server).expect("CopyInResponse FATAL(08P01) closed", start, rows, &pgproto3.Terminate{})
	c.expect("RowDescription [3] SELECT_1 Ready(I)", wireQuery("SELECT count(*) FROM t"))

	c.expect("ParseComplete BindComplete CopyInResponse COPY_1 Ready(I)", &pgproto3.Parse{Query: start.String}, wireBind, wireExecute, wireSync,
		&pgproto3.CopyData{Data: []byte("4")}, &pgproto3.CopyData{Data: []byte("2\n")}, &pgproto3.CopyDone{}, wireSync)
	c.expect("RowDescription [42] SELECT_1 Ready(I)", wireQuery("SELECT max(a) FROM t"))
}

func TestWireGarbageEndsOnlyItsConnection(t *testing.T) {
	server, bystander := wireWithTable(t)
	framed := func(kind byte, body string) string {
		return string(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(body)+4))) + body
	}
	for garbage, want := range map[string]string{
		framed('?', ""):              "FATAL(08P01)",
		framed('Q', "no terminator"): "FATAL(08P01)",
		framed('B', "\x00\x00\x00\x00\x00\x01\x7f\xff\xff\xff"): "FATAL(08P01)",
		framed('B', "\x00\x00\x00\x00\x00\x01\xff\xff\xff\xf0"): "FATAL(08P01)",
		framed('p', "password\x00"):                             "FATAL(08P01)",
		"Q\x00\x00\x00\x01":                                     "FATAL(08P01)",
		"Q\x7f\xff\xff\xff":                                     "FATAL(54000)",
	} {
		t.Run(fmt.Sprintf("%q", garbage), func(t *testing.T) {
			c := wireLogIn(t, server)
			_, err := c.socket.Write([]byte(garbage))
			require.NoError(t, err)
			c.expect(want + " closed")
		})
	}
	c := wireDial(t, server)
	_, err := c.socket.Write([]byte("GET / HTTP/1.1\r\n\r\n"))
	require.NoError(t, err)
	c.expect("FATAL(08P01) closed")
	bystander.expect("RowDescription [3] SELECT_1 Ready(I)", wireQuery("SELECT count(*) FROM t"))
}
