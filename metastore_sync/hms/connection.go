package hms

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
)

const maxReplyBytes = 256 << 20

// The first byte that each kind of server answers a call with.
const (
	thriftMark   = 0x80
	saslBadMark  = 3
	saslFailMark = 4
	tlsAlertMark = 0x15
)

var (
	errUnknownMethod = errors.New("the server does not know the call")
	errWrongServer   = errors.New("the server is no Hive Metastore with plain Thrift")
)

// connection carries one call at a time, in the binary protocol and without frames.
type connection struct {
	socket   net.Conn
	limit    io.LimitedReader
	replies  *bufio.Reader
	sequence int32
}

func newConnection(socket net.Conn) *connection {
	c := &connection{socket: socket, limit: io.LimitedReader{R: socket}}
	c.replies = bufio.NewReaderSize(&c.limit, 64<<10)
	return c
}

func binaryProtocol(transport thrift.TTransport) *thrift.TBinaryProtocol {
	return thrift.NewTBinaryProtocolConf(transport, &thrift.TConfiguration{MaxMessageSize: maxReplyBytes, TBinaryStrictRead: new(true)})
}

func message(ctx context.Context, method string, kind thrift.TMessageType, sequence int32, body object) []byte {
	buffer := thrift.NewTMemoryBuffer()
	protocol := binaryProtocol(buffer)
	_ = protocol.WriteMessageBegin(ctx, method, kind, sequence)
	encode(ctx, protocol, body)
	return buffer.Bytes()
}

// exchange returns a call's result: its value in field 0, or a declared exception in another.
// After an error the connection is of no more use.
func (c *connection) exchange(ctx context.Context, timeout time.Duration, method string, arguments object) (_ object, err error) {
	if err := c.socket.SetDeadline(time.Now().Add(timeout)); err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, c.close)
	defer func() {
		if !stop() {
			err = ctx.Err()
		}
	}()
	c.sequence++
	c.limit.N = maxReplyBytes
	if _, err := c.socket.Write(message(ctx, method, thrift.CALL, c.sequence, arguments)); err != nil {
		return nil, err
	}
	// Given a context with a deadline, the library would go on reading after the socket's own has passed.
	result, err := readReply(context.WithoutCancel(ctx), c.replies, method, c.sequence)
	if err != nil && c.limit.N == 0 {
		err = fmt.Errorf("%w: it is longer than %d MiB", errMalformed, maxReplyBytes>>20)
	}
	return result, err
}

func (c *connection) close() { _ = c.socket.Close() }

func readReply(ctx context.Context, replies *bufio.Reader, method string, sequence int32) (object, error) {
	first, err := replies.Peek(1)
	if err != nil {
		return nil, err
	}
	switch first[0] {
	case thriftMark:
	case saslBadMark, saslFailMark:
		return nil, fmt.Errorf("%w: it wants SASL (Kerberos or a password), which is not supported", errWrongServer)
	case tlsAlertMark:
		return nil, fmt.Errorf("%w: it wants TLS, which is not supported", errWrongServer)
	default:
		start, _ := replies.Peek(min(replies.Buffered(), 24))
		return nil, fmt.Errorf("%w: it answered %q", errWrongServer, start)
	}
	d := decoder{protocol: binaryProtocol(&thrift.StreamTransport{Reader: replies})}
	name, kind, answered, err := d.protocol.ReadMessageBegin(ctx)
	var result object
	if err == nil {
		result, err = d.object(ctx, 0)
	}
	const exceptionMessage, exceptionType = 1, 2
	switch {
	case isProtocolFault(err):
		return nil, fmt.Errorf("%w: %w", errMalformed, err)
	case err != nil:
		return nil, err
	case kind == thrift.EXCEPTION && result[exceptionType] == any(int32(thrift.UNKNOWN_METHOD)):
		return nil, fmt.Errorf("%w %s", errUnknownMethod, method)
	case kind == thrift.EXCEPTION:
		return nil, refusal{method: method, message: result.text(exceptionMessage)}
	case kind != thrift.REPLY || name != method || answered != sequence:
		return nil, fmt.Errorf("%w: it answers another call", errMalformed)
	}
	return result, nil
}

// isProtocolFault tells bad bytes from a broken connection, which the library reports as a fault of unknown kind.
func isProtocolFault(err error) bool {
	fault, ok := errors.AsType[thrift.TProtocolException](err)
	return ok && fault.TExceptionType() == thrift.TExceptionTypeProtocol && fault.TypeId() != thrift.UNKNOWN_PROTOCOL_EXCEPTION
}
