package pgwire

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"lancegate/internal/access"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

const (
	scramMechanism = "SCRAM-SHA-256"
	// maxLoginBytes is PostgreSQL's PG_MAX_AUTH_TOKEN_LENGTH. A stranger cannot make us hold more.
	maxLoginBytes = 65535
)

// Options says who may connect, and how. The zero value lets anyone in, without encryption.
type Options struct {
	// Password, unless empty, must be proved by SCRAM-SHA-256.
	Password string
	// User, unless empty, is the only name that the password is good for.
	User string
	// TLS, unless nil, is offered to clients that ask for it.
	TLS *tls.Config
	// RequireTLS refuses the others, before it asks for a password.
	RequireTLS bool
	// LoginTimeout is how long a client may take to log in. 0 means a minute.
	LoginTimeout time.Duration
	// Drain is how long statements and transactions may go on once the server is to stop.
	Drain time.Duration
}

// verifierFor returns nil if the server asks for no password. A users file takes the place of options.Password.
func (s *server) verifierFor(user string) (_ *access.Verifier, isKnown bool) {
	if users := s.sessions.Users(); users != nil {
		return new(users.Verifier(user)), users.Has(user)
	}
	return s.verifier, s.options.User == "" || user == s.options.User
}

// offerTLS answers an SSLRequest. Whatever was sent behind the request in clear is dropped with the old reader.
func (c *connection) offerTLS(config *tls.Config) {
	if _, encrypted := c.socket.(*tls.Conn); config == nil || encrypted {
		c.decline()
		return
	}
	c.buffer = append(c.buffer, 'S')
	c.flush()
	c.socket = tls.Server(c.socket, config)
	c.input = pgproto3.NewBackend(c.socket, c.socket)
}

func (c *connection) decline() {
	c.buffer = append(c.buffer, 'N')
	c.flush()
}

// authenticate runs the whole exchange for any name, so that a wrong name looks like a wrong password.
func (s *server) authenticate(c *connection, user string) error {
	verifier, isKnown := s.verifierFor(user)
	if verifier == nil {
		return nil
	}
	judge, err := scram.SHA256.NewServer(func(string) (access.Verifier, error) { return *verifier, nil })
	if err != nil {
		return err
	}
	c.input.SetMaxBodyLen(maxLoginBytes)
	conversation := judge.NewConversation()
	opening, ok := c.challenge(&pgproto3.AuthenticationSASL{AuthMechanisms: []string{scramMechanism}}, pgproto3.AuthTypeSASL).(*pgproto3.SASLInitialResponse)
	if !ok || opening.AuthMechanism != scramMechanism {
		return errors.Join(c.fatal, violation("expected a %s response", scramMechanism))
	}
	reply, err := conversation.Step(string(opening.Data))
	if err != nil {
		return violation("malformed SCRAM message")
	}
	proof, ok := c.challenge(&pgproto3.AuthenticationSASLContinue{Data: []byte(reply)}, pgproto3.AuthTypeSASLContinue).(*pgproto3.SASLResponse)
	if !ok {
		return errors.Join(c.fatal, violation("expected a %s proof", scramMechanism))
	}
	if reply, err = conversation.Step(string(proof.Data)); err != nil || !conversation.Valid() || !isKnown {
		logRefusal(c, user, isKnown)
		return sqlerr.New(sqlerr.InvalidPassword, "password authentication failed for user %q", user)
	}
	c.send(&pgproto3.AuthenticationSASLFinal{Data: []byte(reply)})
	return nil
}

// logRefusal leaves out an unknown name, which may be a password typed in the wrong place.
func logRefusal(c *connection, user string, isKnown bool) {
	if !isKnown {
		user = "(unknown)"
	}
	slog.Warn("login refused", "user", user[:min(len(user), plan.MaxNameBytes)], "client", c.socket.RemoteAddr().String())
}

// challenge sends a request and returns the answer, or nil.
func (c *connection) challenge(request pgproto3.BackendMessage, kind uint32) pgproto3.FrontendMessage {
	c.send(request)
	c.flush()
	if c.fatal = c.input.SetAuthType(kind); c.fatal != nil {
		return nil
	}
	return c.receive()
}
