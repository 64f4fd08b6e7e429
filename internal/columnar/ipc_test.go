package columnar

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/stretchr/testify/require"
)

func FuzzReadFloatsIPC(f *testing.F) {
	floats := []float32{1, -2.5, 3e30}
	file, err := WriteFloatsIPC("v", floats)
	require.NoError(f, err)
	read, err := ReadFloatsIPC(file)
	require.NoError(f, err)
	require.Equal(f, floats, read)
	for at := range file {
		damaged := append([]byte(nil), file...)
		damaged[at] ^= 0xff
		f.Add(damaged)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		read, _ := ReadFloatsIPC(data)
		require.LessOrEqual(t, 2*len(read), len(data))
	})
}

// What passes the check, Arrow's reader must read or refuse in little memory.
func FuzzCheckSchemaIPC(f *testing.F) {
	notes := arrow.MetadataFrom(map[string]string{"key": "value"})
	var stream bytes.Buffer
	require.NoError(f, ipc.NewWriter(&stream, ipc.WithSchema(arrow.NewSchema([]arrow.Field{
		{Name: "v", Type: arrow.FixedSizeListOf(3, arrow.PrimitiveTypes.Float32), Metadata: notes},
		{Name: "m", Type: arrow.MapOf(arrow.BinaryTypes.String, arrow.FixedWidthTypes.Timestamp_us)},
	}, &notes))).Close())
	require.NoError(f, CheckSchemaIPC(stream.Bytes()))
	require.NoError(f, CheckSchemaIPC(stream.Bytes()[4:]), "the form before Arrow 0.15")
	for at := range stream.Bytes() {
		damaged := bytes.Clone(stream.Bytes())
		damaged[at] ^= 0x70
		f.Add(damaged)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if CheckSchemaIPC(data) != nil {
			return
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _ = ipc.NewReader(bytes.NewReader(data))
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(16<<20+1000*len(data)))
	})
}
