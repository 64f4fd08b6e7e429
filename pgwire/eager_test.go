package pgwire

import (
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func eagerPair(t *testing.T) (server *eagerSocket, client net.Conn) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { require.NoError(t, listener.Close()) }()
	client, err = new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	require.NoError(t, err)
	accepted, err := listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = client.Close(), accepted.Close() })
	require.NoError(t, client.SetDeadline(time.Now().Add(time.Minute)))
	return eager(accepted).(*eagerSocket), client
}

// A wake-up that is lost between polling and sleeping would leave the client waiting.
func TestAnEagerSocketHearsRequestsAfterAnyPause(t *testing.T) {
	server, client := eagerPair(t)
	ended := make(chan error)
	go func() {
		_, err := io.Copy(server.Conn, struct{ io.Reader }{server})
		ended <- err
	}()
	random, answer := rand.New(rand.NewPCG(1, 1)), make([]byte, 1)
	for i := range 4000 {
		if i%10 == 0 {
			for until := time.Now().Add(time.Duration(random.Int64N(int64(2 * pollTime)))); time.Now().Before(until); {
			}
		}
		_, err := client.Write([]byte{byte(i)})
		require.NoError(t, err)
		_, err = client.Read(answer)
		require.NoError(t, err)
		require.Equal(t, byte(i), answer[0])
	}
	require.NoError(t, client.Close())
	require.NoError(t, <-ended)
}

func TestPollingEndsInSleepAndKeepsDeadlines(t *testing.T) {
	server, _ := eagerPair(t)
	server.streak, server.latest = promptReads, reads.Load()
	require.NoError(t, server.SetReadDeadline(time.Now().Add(20*time.Millisecond)))
	_, err := server.Read(make([]byte, 1))
	var failure net.Error
	require.ErrorAs(t, err, &failure)
	require.True(t, failure.Timeout())
	require.Zero(t, server.streak)
	require.False(t, server.isMuted)
}
