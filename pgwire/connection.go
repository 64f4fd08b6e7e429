package pgwire

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"lancegate/internal/session"
	"lancegate/internal/sqlerr"
)

const (
	// maxMessageBytes bounds one message, and so a statement's text and a parameter.
	maxMessageBytes = 256 << 20
	// defaultLoginTimeout is PostgreSQL's default authentication_timeout.
	defaultLoginTimeout = time.Minute
	// farewellTimeout is how long a last error may take to reach a client that is not reading.
	farewellTimeout = time.Second
)

// connection is one client. Only its interrupts, duty and terminate are used by other goroutines.
type connection struct {
	output
	server     *server
	id         uint32
	secret     [4]byte
	input      *pgproto3.Backend
	session    *session.Session
	interrupts interrupts
	duty       duty
	terminate  context.CancelFunc

	portals map[string]*portal
	// portalsOf is the session's count of ended transactions when the portals were made.
	portalsOf uint64
	// skipping is set from an error in the extended protocol until the next Sync.
	skipping bool
	// ahead is a message that was read before its turn, or nil.
	ahead pgproto3.FrontendMessage
	// idle is set from ReadyForQuery until the next message.
	idle bool
	// fatal ends the connection: the stream of messages cannot be followed any more.
	fatal error
}

func (s *server) serve(ctx context.Context, socket net.Conn) {
	ctx, done := context.WithCancel(ctx)
	defer done()
	defer func() { _ = socket.Close() }()
	socket = eager(socket)
	c := &connection{output: output{socket: socket}, server: s, input: pgproto3.NewBackend(socket, socket), portals: map[string]*portal{}, terminate: done}
	_ = socket.SetDeadline(time.Now().Add(cmp.Or(s.options.LoginTimeout, defaultLoginTimeout)))
	s.register(c)
	defer s.unregister(c)
	stopWatching := context.AfterFunc(ctx, func() {
		_ = socket.SetReadDeadline(time.Now())
		_ = socket.SetWriteDeadline(time.Now().Add(farewellTimeout))
	})
	defer stopWatching()

	err := sqlerr.Guard(func() error {
		err := sqlerr.Guard(func() error { return s.startUp(c) })
		if s.loggingIn.Add(-1); err != nil || c.session == nil {
			return err
		}
		defer c.session.Close(ctx)
		defer c.ClosePortals(0)
		_ = socket.SetDeadline(time.Time{})
		c.duty.resume() // if it was dismissed, ctx has ended
		for c.fatal == nil && c.broken == nil && ctx.Err() == nil {
			if message := c.await(); message != nil {
				c.dispatch(ctx, message)
			}
		}
		return c.fatal
	})
	if ctx.Err() != nil {
		err = sqlerr.New(sqlerr.AdminShutdown, "terminating connection due to administrator command")
	}
	if report, ok := errors.AsType[*sqlerr.Error](err); ok {
		s.note(ctx, report)
		_ = socket.SetWriteDeadline(time.Now().Add(farewellTimeout))
		c.send(errorResponse("FATAL", report, ""))
		c.flush()
	}
}

// note counts an error, and logs one that is a bug.
func (s *server) note(ctx context.Context, report *sqlerr.Error) {
	if s.sessions.NoteFailure(report.Code); report.Code == sqlerr.InternalError {
		slog.ErrorContext(ctx, report.Message, "stack", string(report.Stack))
	}
}

// receiveFailure tells a client that has gone, to which nothing is said, from one that sent nonsense.
func receiveFailure(err error) error {
	if _, isNetwork := errors.AsType[net.Error](err); isNetwork || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return io.EOF
	} else if _, tooLong := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); tooLong {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a message exceeds the limit of %d MB", maxMessageBytes>>20)
	}
	return sqlerr.New(sqlerr.ProtocolViolation, "invalid message: %v", err)
}

// receive returns a message that lasts until the next call, or nil once the connection must end.
func (c *connection) receive() pgproto3.FrontendMessage {
	if message := c.ahead; message != nil {
		c.ahead = nil
		return message
	}
	message, err := c.input.Receive()
	if err != nil {
		c.fatal = receiveFailure(err)
		return nil
	}
	return message
}

// await is receive for the next request. After ReadyForQuery, the session's idle timeouts apply.
func (c *connection) await() pgproto3.FrontendMessage {
	if !c.idle {
		return c.receive()
	}
	if c.idle = false; c.session.Status() != session.Idle {
		return c.receiveInTime()
	} else if c.duty.rest(); c.server.isDraining.Load() {
		c.dismissIfResting()
	}
	if message := c.receiveInTime(); c.duty.resume() {
		return message
	}
	c.terminate() // which whoever dismissed it may not have reached yet
	return nil
}

func (c *connection) receiveInTime() pgproto3.FrontendMessage {
	limit, expired := c.session.IdleTimeout()
	if limit == 0 {
		return c.receive()
	}
	socket := c.socket
	timer := time.AfterFunc(limit, func() { _ = socket.SetReadDeadline(time.Now()) })
	message := c.receive()
	if !timer.Stop() {
		c.fatal = expired
		return nil
	}
	return message
}

// startUp leaves the connection without a session if it only carried a cancel request.
func (s *server) startUp(c *connection) error {
	for range 3 {
		message, err := c.input.ReceiveStartupMessage()
		switch message := message.(type) {
		case *pgproto3.SSLRequest:
			c.offerTLS(s.options.TLS)
		case *pgproto3.GSSEncRequest:
			c.decline()
		case *pgproto3.CancelRequest:
			s.cancel(message.ProcessID, message.SecretKey)
			return nil
		case *pgproto3.StartupMessage:
			return s.logIn(c, message)
		default:
			return receiveFailure(err)
		}
	}
	return sqlerr.New(sqlerr.ProtocolViolation, "expected a startup message")
}

func (s *server) logIn(c *connection, startup *pgproto3.StartupMessage) (err error) {
	negotiation := &pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30}
	for name := range startup.Parameters {
		if strings.HasPrefix(name, "_pq_.") {
			negotiation.UnrecognizedOptions = append(negotiation.UnrecognizedOptions, name)
		}
	}
	if startup.ProtocolVersion != pgproto3.ProtocolVersion30 || negotiation.UnrecognizedOptions != nil {
		c.send(negotiation)
	}
	if _, isEncrypted := c.socket.(*tls.Conn); s.options.RequireTLS && !isEncrypted {
		return sqlerr.New(sqlerr.InvalidAuthorization, "the server takes only connections with TLS").WithHint("Connect with sslmode=require, or stricter.")
	} else if err := s.authenticate(c, startup.Parameters["user"]); err != nil {
		return err
	}
	c.input.SetMaxBodyLen(maxMessageBytes)
	if c.session, err = s.sessions.Connect(startup.Parameters, c.id, c); err != nil {
		return sqlerr.From(err)
	}
	c.send(&pgproto3.AuthenticationOk{})
	c.send(&pgproto3.BackendKeyData{ProcessID: c.id, SecretKey: c.secret[:]})
	c.ready()
	return nil
}

func (c *connection) ready() {
	if c.fatal != nil {
		return
	}
	c.session.ReportChanges(func(name, value string) { c.send(&pgproto3.ParameterStatus{Name: name, Value: value}) })
	c.send(&pgproto3.ReadyForQuery{TxStatus: byte(c.session.Rest())})
	c.idle = true
	c.flush()
}

func (c *connection) dispatch(ctx context.Context, message pgproto3.FrontendMessage) {
	switch message := message.(type) {
	case *pgproto3.Terminate:
		c.fatal = io.EOF
	case *pgproto3.CopyData, *pgproto3.CopyDone, *pgproto3.CopyFail:
		// These are the rest of a COPY that has already failed.
	case *pgproto3.Flush:
		c.flush()
	case *pgproto3.Sync:
		c.skipping = false
		c.attempt(ctx, new(""), c.sync)
		c.ready()
	case *pgproto3.Query:
		if !c.skipping {
			c.simpleQuery(ctx, message.String)
			c.ready()
		}
	default:
		if text := ""; !c.skipping {
			c.skipping = !c.attempt(ctx, &text, func(ctx context.Context) error { return c.extended(ctx, message, &text) })
		}
	}
}

// attempt runs work that can be cancelled. If it fails, the transaction does too, and the client is
// told; text is the statement in which the error's position counts.
func (c *connection) attempt(parent context.Context, text *string, work func(ctx context.Context) error) bool {
	ctx := c.interrupts.begin(parent, c.session.Timeout())
	err := sqlerr.Guard(func() error { return work(ctx) })
	if c.interrupts.end(); err == nil {
		c.closeEndedPortals()
		return true
	}
	report := sqlerr.From(err)
	if report.Code == sqlerr.QueryCanceled && ctx.Err() != nil {
		report = sqlerr.From(context.Cause(ctx))
	}
	c.server.note(parent, report)
	c.closeFailedPortals()
	c.session.Fail(parent)
	if c.closeEndedPortals(); c.fatal == nil && parent.Err() == nil {
		c.send(errorResponse("ERROR", report, *text))
		c.flush()
	}
	return false
}

// sync ends the implicit transaction.
func (c *connection) sync(ctx context.Context) error {
	if c.session.Status() == session.Idle {
		c.ClosePortals(0)
	}
	return c.session.Sync(ctx)
}

// Notice implements session.Client. It is sent at once, since a long statement may follow it.
func (c *connection) Notice(severity string, notice *sqlerr.Error) {
	c.send((*pgproto3.NoticeResponse)(errorResponse(severity, notice, "")))
	c.flush()
}

// Addresses implements session.Client.
func (c *connection) Addresses() (ends [2]netip.AddrPort) {
	for i, end := range []net.Addr{c.socket.RemoteAddr(), c.socket.LocalAddr()} {
		if tcp, isTCP := end.(*net.TCPAddr); isTCP {
			ends[i] = tcp.AddrPort()
		}
	}
	return ends
}

// Interrupt implements session.Client.
func (c *connection) Interrupt(cause error) { c.interrupts.interrupt(cause) }

// Terminate implements session.Client.
func (c *connection) Terminate() { c.terminate() }
