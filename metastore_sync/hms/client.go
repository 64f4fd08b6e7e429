// Package hms is the Metastore of a Hive Metastore, from 2.3 to 4.x, over plain Thrift.
//
// The numbers of fields, arguments and exceptions are those of hive_metastore.thrift.
package hms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"lancegate/internal/sqlerr"
	metastoresync "lancegate/metastore_sync"
)

const (
	defaultPort    = "9083"
	defaultTimeout = 2 * time.Minute
	dialTimeout    = 10 * time.Second
	attempts       = 4
	firstPause     = 100 * time.Millisecond
	maxIdle        = 8
)

type client struct {
	addresses []string
	// user is whom the server is asked to act as, or empty.
	user    string
	timeout time.Duration
	// preferred is the index of the address to try first.
	preferred atomic.Int64
	idle      chan *connection
	// unknown holds the names of the calls that the server has turned out to lack.
	unknown sync.Map
}

// Open returns the metastore at thrift://[user@]host[:port][?timeout=2m], and connects when it is first used.
// Several URIs with commas between them are replicas.
func Open(uri string) (metastoresync.Metastore, error) {
	c := &client{timeout: defaultTimeout, idle: make(chan *connection, maxIdle)}
	for replica := range strings.SplitSeq(uri, ",") {
		if !c.addReplica(strings.TrimSpace(replica)) {
			// The URI is not repeated, since a mistaken one may hold a password.
			return nil, errors.New("a Hive Metastore's URI has the form thrift://[user@]host:port[?timeout=2m]")
		}
	}
	return c, nil
}

func (c *client) addReplica(uri string) bool {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme != "thrift" || parsed.Hostname() == "" || strings.Trim(parsed.Path, "/") != "" {
		return false
	}
	for name, values := range parsed.Query() {
		if c.timeout, err = time.ParseDuration(values[0]); name != "timeout" || err != nil || c.timeout <= 0 {
			return false
		}
	}
	c.addresses = append(c.addresses, net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), defaultPort)))
	c.user = cmp.Or(parsed.User.Username(), c.user)
	_, hasPassword := parsed.User.Password()
	return !hasPassword
}

func (c *client) Close() {
	for {
		select {
		case idle := <-c.idle:
			idle.close()
		default:
			return
		}
	}
}

// method is a call, with the meaning of those of its exceptions that callers act on.
type method struct {
	name   string
	throws map[int16]error
}

// refusal is an exception that the server threw.
type refusal struct {
	method, message string
	meaning         error
}

func (r refusal) Error() string {
	// A failure of the server's database comes with a whole stack trace.
	firstLine, _, _ := strings.Cut(cmp.Or(r.message, "it gave no reason"), "\n")
	return fmt.Sprintf("the metastore refused %s: %.500s", r.method, firstLine)
}

func (r refusal) Unwrap() []error { return causes(r.meaning) }

// causes gives a failure the SQLSTATE with which it would reach a client of the gateway.
func causes(meaning error) []error {
	state := sqlerr.New(sqlerr.IOError, "the metastore failed")
	if meaning == nil {
		return []error{state}
	}
	return []error{meaning, state}
}

// outage is a failure to get any answer that makes sense.
type outage struct {
	address string
	cause   error
}

func (o outage) Error() string {
	return fmt.Sprintf("%v at %s: %v", metastoresync.ErrUnreachable, o.address, o.cause)
}

func (o outage) Unwrap() []error { return append(causes(metastoresync.ErrUnreachable), o.cause) }

// call returns the result, whose field 0 is the value.
func (c *client) call(ctx context.Context, m method, arguments object) (object, error) {
	result, err := c.send(ctx, m.name, arguments)
	for id := range result {
		if id != 0 {
			return nil, refusal{method: m.name, message: result.child(id).text(1), meaning: m.throws[id]}
		}
	}
	return result, err
}

// errMayBeRace is the meaning of an exception that the server also throws when its database has met a rival's row.
var errMayBeRace = errors.New("another client may have come first")

// insert is call for one that adds something. Hive looks before it inserts, so it takes another attempt to find that a rival was quicker.
func (c *client) insert(ctx context.Context, m method, arguments object) error {
	for attempt := 1; ; attempt++ {
		if _, err := c.call(ctx, m, arguments); attempt == attempts || !errors.Is(err, errMayBeRace) {
			return err
		}
		pause(ctx, attempt-1)
	}
}

func pause(ctx context.Context, attempt int) {
	select {
	case <-time.After(firstPause << min(attempt, attempts)):
	case <-ctx.Done():
	}
}

// callEither makes the first of two calls that do the same, or the second on a server that lacks the first.
// The first wraps its value in a struct.
func (c *client) callEither(ctx context.Context, newer method, request object, older method, arguments object) (any, error) {
	if _, isUnknown := c.unknown.Load(newer.name); !isUnknown {
		result, err := c.call(ctx, newer, object{1: request})
		if !errors.Is(err, errUnknownMethod) {
			return result.child(0)[1], err
		}
		c.unknown.Store(newer.name, true)
	}
	result, err := c.call(ctx, older, arguments)
	if errors.Is(err, errUnknownMethod) {
		c.unknown.Delete(newer.name) // the server may have been upgraded
	}
	return result[0], err
}

// send tries again on a new connection, and on the next replica, while connections break.
func (c *client) send(ctx context.Context, name string, arguments object) (object, error) {
	for attempt := 0; ; attempt++ {
		preferred := c.preferred.Load()
		address := c.addresses[int(preferred)%len(c.addresses)]
		conn, err := c.connect(ctx, address)
		isConnected := err == nil
		if isConnected {
			var result object
			if result, err = conn.exchange(ctx, c.timeout, name, arguments); err == nil {
				c.release(conn)
				return result, nil
			}
			conn.close()
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		} else if _, isRefusal := errors.AsType[refusal](err); isRefusal {
			return nil, err
		} else if errors.Is(err, errUnknownMethod) {
			return nil, outage{address, fmt.Errorf("%w, so it is no Hive Metastore of a version from 2.3 to 4.x", err)}
		}
		c.preferred.CompareAndSwap(preferred, preferred+1)
		c.Close() // what broke this connection has most likely broken the idle ones
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() && isConnected {
			// The server may still be working on the call, so only another replica is asked.
			if attempt+1 >= len(c.addresses) {
				return nil, outage{address, fmt.Errorf("no answer to %s within %v", name, c.timeout)}
			}
		} else if errors.Is(err, errWrongServer) || errors.Is(err, errMalformed) {
			return nil, outage{address, err}
		} else if attempt+1 >= max(attempts, len(c.addresses)) {
			if isConnected {
				err = fmt.Errorf("it closed the connection, as do servers that want SASL, TLS or frames and those that are no metastore: %w", err)
			}
			return nil, outage{address, err}
		}
		pause(ctx, attempt)
	}
}

func (c *client) connect(ctx context.Context, address string) (*connection, error) {
	select {
	case idle := <-c.idle:
		return idle, nil
	default:
	}
	socket, err := (&net.Dialer{Timeout: min(dialTimeout, c.timeout)}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	conn := newConnection(socket)
	if c.user != "" {
		if _, err := conn.exchange(ctx, c.timeout, "set_ugi", object{1: c.user, 2: listOf([]string{})}); err != nil {
			conn.close()
			return nil, err
		}
	}
	return conn, nil
}

func (c *client) release(conn *connection) {
	select {
	case c.idle <- conn:
	default:
		conn.close()
	}
}
