package jsonb

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/internal/sqlerr"
)

func TestTextComesBackAndACutIsAnError(t *testing.T) {
	for _, text := range []string{
		`null`, `true`, `0`, `-1`, `127`, `128`, `-129`, `65536`, `-9223372036854775808`, `18446744073709551615`, `2.5`, `1e+300`,
		`""`, `"größe <\"\\\n>"`, `[]`, `{}`, `{"":[{"b":false},[[]],null],"a":"x","long key":1}`,
	} {
		stored, err := AppendBinary(nil, []byte(text))
		require.NoError(t, err)
		back, err := AppendText(nil, stored)
		require.NoError(t, err)
		require.Equal(t, text, string(back))
		for end := range stored {
			_, err := AppendText(nil, stored[:end])
			require.True(t, sqlerr.Is(err, sqlerr.DataCorrupted), "%s cut at %d: %v", text, end, err)
		}
	}
}
