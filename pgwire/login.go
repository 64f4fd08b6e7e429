package pgwire

import (
	"crypto/rand"
	"crypto/tls"
	"errors"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"lancegate/internal/sqlerr"
)

const (
	scramMechanism = "SCRAM-SHA-256"
	// scramIterations is PostgreSQL's default.
	scramIterations = 4096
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
}

// newVerifier returns nil if there is no password.
func newVerifier(password string) (*scram.Server, error) {
	if password == "" {
		return nil, nil
	}
	client, err := scram.SHA256.NewClient("", password, "")
	if err != nil {
		// Like PostgreSQL's clients, take the raw bytes of a password that SASLprep refuses.
		client, err = scram.SHA256.NewClientUnprepped("", password, "")
	}
	if err != nil {
		return nil, err
	}
	credentials, err := client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: rand.Text(), Iters: scramIterations})
	if err != nil {
		return nil, err
	}
	return scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return credentials, nil })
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
	if s.verifier == nil {
		return nil
	}
	c.input.SetMaxBodyLen(maxLoginBytes)
	conversation := s.verifier.NewConversation()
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
	if reply, err = conversation.Step(string(proof.Data)); err != nil || !conversation.Valid() || s.options.User != "" && user != s.options.User {
		return sqlerr.New(sqlerr.InvalidPassword, "password authentication failed for user %q", user)
	}
	c.send(&pgproto3.AuthenticationSASLFinal{Data: []byte(reply)})
	return nil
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
