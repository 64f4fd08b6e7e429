package copyformat

import (
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// The seed is fixed so that a run repeats; -rapid.seed chooses another.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

var formats = []plan.CopyOptions{
	{Format: plan.CopyText, Delimiter: '\t', Null: `\N`},
	{Format: plan.CopyCSV, Delimiter: ',', Quote: '"', Escape: '"'},
	{Format: plan.CopyCSV, Delimiter: '\t', Quote: '"', Escape: '\\', Null: "N"},
	{Format: plan.CopyBinary},
}

var twoTexts = slices.Repeat([]tabledef.Column{{Name: "c", TypeOID: pgtypes.Text.OID, TypeMod: -1}}, 2)

// readAll reads rows of two text columns.
func readAll(input io.Reader, options plan.CopyOptions) (rows [][]pgtypes.Value, _ error) {
	options.ForceNull, options.ForceNotNull = make([]bool, 2), make([]bool, 2)
	reader := NewReader(input, "t", twoTexts, &options, nil)
	for {
		row, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return rows, err
		}
		rows = append(rows, slices.Clone(row))
	}
}

func encode(rows [][]pgtypes.Value, options plan.CopyOptions, ending string) string {
	if options.Format == plan.CopyBinary {
		data := append([]byte(binarySignature), make([]byte, 8)...)
		for _, row := range rows {
			data = binary.BigEndian.AppendUint16(data, uint16(len(row)))
			for _, v := range row {
				data = pgtypes.Text.Info().AppendFramed(data, v, nil)
			}
		}
		return string(data) + "\xff\xff"
	}
	quote, escapes := "", strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)
	if escape := string(options.Escape); options.Format == plan.CopyCSV {
		quote, escapes = `"`, strings.NewReplacer(`"`, escape+`"`, escape, escape+escape)
	}
	var data strings.Builder
	for _, row := range rows {
		for i, v := range row {
			text := quote + escapes.Replace(v.Text) + quote
			if v.Null {
				text = options.Null
			}
			data.WriteString(text + []string{string(options.Delimiter), ending}[i])
		}
	}
	return data.String()
}

func TestRowsSurviveEveryFormat(t *testing.T) {
	value := rapid.Custom(func(t *rapid.T) pgtypes.Value {
		// The longest values overflow the reader's buffer.
		repeats := rapid.SampledFrom([]int{1, 1, 0, 1, 1, 100, 1, 20_000}).Draw(t, "repeats")
		if repeats == 0 {
			return pgtypes.Null
		}
		return pgtypes.Value{Text: strings.Repeat(rapid.StringMatching(`[\\N.,"\t\r\né ]{0,5}`).Draw(t, "text"), repeats)}
	})
	for _, options := range formats {
		rapid.Check(t, func(t *rapid.T) {
			rows := rapid.SliceOfN(rapid.SliceOfN(value, 2, 2), 1, 4).Draw(t, "rows")
			data := encode(rows, options, rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending"))
			got, err := readAll(iotest.HalfReader(strings.NewReader(data)), options)
			require.NoError(t, err)
			require.True(t, slices.EqualFunc(rows, got, slices.Equal), "%.200q", data)
		})
	}
}

// Any input gives rows that can be written and read again, or an error about the input.
func FuzzReader(f *testing.F) {
	for _, options := range formats {
		f.Add(encode([][]pgtypes.Value{{{Text: "a\"\\\n"}, pgtypes.Null}}, options, "\r\n"))
	}
	f.Add("\ufeff\\x4\\101\tb\r\\.\r")
	f.Fuzz(func(t *testing.T, data string) {
		for _, options := range formats {
			rows, err := readAll(strings.NewReader(data), options)
			if err != nil {
				require.Contains(t, []sqlerr.Code{sqlerr.BadCopyFileFormat, sqlerr.CharacterNotInRepertoire, sqlerr.ProgramLimitExceeded}, sqlerr.From(err).Code)
			}
			again, err := readAll(strings.NewReader(encode(rows, formats[1], "\n")), formats[1])
			require.NoError(t, err)
			require.Equal(t, rows, again)
		}
	})
}

func TestALargeInputKeepsItsOrderAndItsFirstError(t *testing.T) {
	const count = 20_000
	rows := make([][]pgtypes.Value, count)
	for i := range rows {
		rows[i] = []pgtypes.Value{{Text: strconv.Itoa(i)}, {Text: "two\nlines"}}
	}
	options := formats[1]
	got, err := readAll(strings.NewReader(encode(rows, options, "\n")), options)
	require.NoError(t, err)
	require.Equal(t, rows, got)
	for _, at := range []int{0, 5000, 12_345, count} {
		for bad, where := range map[string]string{"a,\xff\n": `, column c: "?"`, "a,b,c\n": ""} {
			got, err := readAll(strings.NewReader(encode(rows[:at], options, "\n")+bad+"\xfe,b\na\n"+encode(rows, options, "\n")), options)
			require.Len(t, got, at)
			require.Equal(t, fmt.Sprintf("COPY t, line %d%s", 2*at+1, where), sqlerr.From(err).Where)
		}
	}

	options.ForceNull, options.ForceNotNull = make([]bool, 2), make([]bool, 2)
	reader := NewReader(strings.NewReader(encode(rows, options, "\n")), "t", twoTexts, &options, nil)
	for row := range count {
		_, err := reader.Next()
		require.NoError(t, err)
		require.Equal(t, fmt.Sprint("COPY t, line ", 2*row+2), sqlerr.From(reader.Locate(io.ErrClosedPipe)).Where)
	}
}
