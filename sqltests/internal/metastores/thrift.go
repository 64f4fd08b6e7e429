package metastores

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/require"
)

// ProxyHive relays calls to the Hive Metastore at an address, until the test ends.
func ProxyHive(tb testing.TB, address string) *Proxy {
	tb.Helper()
	ctx := tb.Context()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	proxy := &Proxy{Address: listener.Addr().String()}
	var relays sync.WaitGroup
	relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			relays.Go(func() { proxy.relay(ctx, client, address) })
		}
	})
	tb.Cleanup(func() {
		require.NoError(tb, listener.Close())
		relays.Wait()
	})
	return proxy
}

func (p *Proxy) relay(ctx context.Context, client net.Conn, address string) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	context.AfterFunc(ctx, func() { _ = client.Close() })
	server, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	for calls, replies := bufio.NewReader(client), bufio.NewReader(server); ; {
		call, name, sequence, err := readMessage(ctx, calls)
		if err != nil {
			return
		}
		var reply []byte
		switch fault := p.Admit(name); fault {
		case Throttle, Disconnect:
			return
		case Refuse:
			reply = exception(ctx, name, sequence, thrift.NewTApplicationException(thrift.INTERNAL_ERROR, "injected"))
		case Unknown:
			reply = exception(ctx, name, sequence, thrift.NewTApplicationException(thrift.UNKNOWN_METHOD, "Invalid method name: '"+name+"'"))
		default:
			if _, err = server.Write(call); err == nil {
				reply, _, _, err = readMessage(ctx, replies)
			}
			if err != nil || fault == LoseReply {
				return
			}
		}
		if _, err := client.Write(reply); err != nil {
			return
		}
	}
}

func readMessage(ctx context.Context, from io.Reader) (message []byte, name string, sequence int32, err error) {
	var read bytes.Buffer
	protocol := thrift.NewTBinaryProtocolConf(&thrift.StreamTransport{Reader: io.TeeReader(from, &read)}, nil)
	if name, _, sequence, err = protocol.ReadMessageBegin(ctx); err == nil {
		err = protocol.Skip(ctx, thrift.STRUCT)
	}
	return read.Bytes(), name, sequence, err
}

func exception(ctx context.Context, name string, sequence int32, thrown thrift.TApplicationException) []byte {
	buffer := thrift.NewTMemoryBuffer()
	protocol := thrift.NewTBinaryProtocolConf(buffer, nil)
	_ = protocol.WriteMessageBegin(ctx, name, thrift.EXCEPTION, sequence)
	_ = thrown.Write(ctx, protocol)
	return buffer.Bytes()
}
