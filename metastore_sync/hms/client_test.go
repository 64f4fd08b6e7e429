package hms

import (
	"bufio"
	"bytes"
	"context"
	"math"
	"net"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/sqlerr"
	metastoresync "lancegate/metastore_sync"
)

// serve gives the same answer to the first call of each connection. Without one, it stays silent.
func serve(t *testing.T, answer []byte) (address string) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			context.AfterFunc(t.Context(), func() { _ = socket.Close() })
			if _, _ = socket.Read(make([]byte, 4096)); answer != nil {
				_, _ = socket.Write(answer)
				_ = socket.Close()
			}
		}
	}()
	return listener.Addr().String()
}

func databasesAt(ctx context.Context, t *testing.T, uri string) ([]string, error) {
	t.Helper()
	client, err := Open(uri)
	require.NoError(t, err)
	defer client.Close()
	return client.Databases(ctx)
}

func databasesReply(ctx context.Context) []byte {
	return message(ctx, getAllDatabases.name, thrift.REPLY, 1, object{0: listOf([]string{"default"})})
}

func TestWrongServersAreNamed(t *testing.T) {
	ctx := t.Context()
	reply := databasesReply(ctx)
	for expected, answer := range map[string][]byte{
		`it answered "HTTP/1.1 400`: []byte("HTTP/1.1 400 Bad Request\r\n\r\n"),
		"wants SASL":                {saslFailMark, 0, 0, 0, 0},
		"wants TLS":                 {tlsAlertMark, 3, 3, 0, 2, 2, 10},
		"closed the connection":     reply[:len(reply)-3],
		"answers another call":      message(ctx, "other", thrift.REPLY, 1, object{}),
		"no Hive Metastore of a":    message(ctx, getAllDatabases.name, thrift.EXCEPTION, 1, object{2: int32(thrift.UNKNOWN_METHOD)}),
	} {
		t.Run(expected, func(t *testing.T) {
			t.Parallel()
			_, err := databasesAt(t.Context(), t, "thrift://"+serve(t, answer))
			require.ErrorContains(t, err, expected)
			require.ErrorIs(t, err, metastoresync.ErrUnreachable)
			require.True(t, sqlerr.Is(err, sqlerr.IOError))
		})
	}
}

func TestASilentServerIsGivenUp(t *testing.T) {
	uri := "thrift://" + serve(t, nil)
	_, err := databasesAt(t.Context(), t, uri+"?timeout=200ms")
	require.ErrorContains(t, err, "no answer to get_all_databases")
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(time.Millisecond, cancel)
	_, err = databasesAt(ctx, t, uri)
	require.ErrorIs(t, err, context.Canceled)
}

func TestTheNextReplicaTakesOver(t *testing.T) {
	working := "thrift://" + serve(t, databasesReply(t.Context()))
	for _, failing := range []string{serve(t, []byte{}), serve(t, nil) + "?timeout=500ms"} {
		names, err := databasesAt(t.Context(), t, "thrift://"+failing+", "+working)
		require.NoError(t, err)
		require.Equal(t, []string{"default"}, names)
	}
}

func TestBadURIsAreRefusedWithoutBeingRepeated(t *testing.T) {
	for _, uri := range []string{"", "secret:9083", "http://secret", "thrift://", "thrift://u:secret@h", "thrift://h/secret", "thrift://h?secret=1s", "thrift://h?timeout=0s", "thrift://h:secret", "thrift://h,"} {
		_, err := Open(uri)
		require.Error(t, err, uri)
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestAnUpdateKeepsUnknownFields(t *testing.T) {
	stored := object{tableName: "t", 99: int64(7), tableStorage: object{storageBuckets: int32(8), 98: "kept", storageSerde: object{97: true}}}
	table := tableOf(stored)
	table.Location = "file:///moved"
	written := new(client).tableObject(table)
	storage := written.child(tableStorage)
	require.Equal(t, []any{int64(7), int32(8), "kept", true, "file:///moved"},
		[]any{written[99], storage[storageBuckets], storage[98], storage.child(storageSerde)[97], storage[storageLocation]})
}

func drawValue(t *rapid.T, kind, depth int) any {
	switch kind {
	case 0:
		return rapid.Bool().Draw(t, "bool")
	case 1:
		return rapid.Int16().Draw(t, "i16")
	case 2:
		return rapid.Int64().Draw(t, "i64")
	case 3:
		return rapid.Float64Range(-math.MaxFloat64, math.MaxFloat64).Draw(t, "double")
	case 4:
		return rapid.String().Draw(t, "string")
	case 5:
		return mappingOf(rapid.MapOfN(rapid.String(), rapid.String(), 0, 3).Draw(t, "map"))
	case 6:
		return listOf(rapid.SliceOfN(rapid.Int32(), 1, 3).Draw(t, "list"))
	}
	made := object{}
	for range rapid.IntRange(0, 4-depth).Draw(t, "fields") {
		made[rapid.Int16().Draw(t, "id")] = drawValue(t, rapid.IntRange(0, 8).Draw(t, "kind"), depth+1)
	}
	return made
}

func TestValuesReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := drawValue(t, 7, 0).(object)
		encoded := message(t.Context(), "m", thrift.REPLY, 1, sent)
		read, err := readReply(t.Context(), bufio.NewReader(bytes.NewReader(encoded)), "m", 1)
		require.NoError(t, err)
		require.Equal(t, sent, read)
		_, err = readReply(t.Context(), bufio.NewReader(bytes.NewReader(encoded[:rapid.IntRange(0, len(encoded)-1).Draw(t, "cut")])), "m", 1)
		require.Error(t, err)
	})
}

func FuzzReply(f *testing.F) {
	table := metastoresync.Table{Name: "t", PartitionKeys: []metastoresync.Column{{Name: "p", Type: "string"}}, Parameters: map[string]string{"k": "v"}}
	f.Add(message(f.Context(), "m", thrift.REPLY, 1, object{0: new(client).tableObject(table)}))
	start := message(f.Context(), "m", thrift.REPLY, 1, object{})
	start = start[: len(start)-1 : len(start)-1]
	f.Add(append(start, thrift.LIST, 0, 0, thrift.STRUCT, 0x0f, 0xff, 0xff, 0xff))
	f.Add(append(start, bytes.Repeat([]byte{thrift.STRUCT, 0, 0}, 100)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		result, err := readReply(t.Context(), bufio.NewReader(bytes.NewReader(data)), "m", 1)
		if err != nil {
			return
		}
		again, err := readReply(t.Context(), bufio.NewReader(bytes.NewReader(message(t.Context(), "m", thrift.REPLY, 1, result))), "m", 1)
		require.NoError(t, err)
		require.Equal(t, partitionOf(result.child(0)).Values, partitionOf(again.child(0)).Values)
		_, _ = tableOf(result.child(0)).Entry()
	})
}
