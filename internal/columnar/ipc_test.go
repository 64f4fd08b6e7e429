package columnar

import (
	"testing"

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
