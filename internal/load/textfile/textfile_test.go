package textfile

import (
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/sqlerr"
)

const seeds = 300

var awkward = rapid.StringOf(rapid.RuneFrom([]rune("ab1é日 ,;|\t\r\n\"\\{}[]:")))

func readAll(reader Reader) (rows []Row, err error) {
	for {
		row, err := reader.Next()
		if IsEnd(err) {
			return rows, nil
		} else if err != nil {
			return rows, err
		}
		rows = append(rows, Row{Cells: slices.Clone(row.Cells), Line: row.Line})
	}
}

func countLines(text string) int {
	return strings.Count(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
}

func TestDelimitedTextComesBackAsWritten(t *testing.T) {
	for seed := range seeds {
		delimiter, ending := []string{",", ";", "\t", "|"}[seed%4], []string{"\n", "\r\n", "\r"}[seed%3]
		text := strings.Join([]string{"key", "a", "b"}, delimiter) + ending
		var want []Row
		for i, pair := range rapid.SliceOfN(rapid.SliceOfN(awkward, 2, 2), 1, 6).Example(seed) {
			row := Row{Cells: []Cell{{Text: strconv.Itoa(i), Kind: Bare}}, Line: countLines(text) + 1}
			text += strconv.Itoa(i)
			for _, value := range pair {
				text += delimiter + `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
				row.Cells = append(row.Cells, Cell{Text: value, Kind: Quoted})
			}
			text, want = text+strings.Repeat(ending, 1+i%2), append(want, row)
		}
		reader, err := NewDelimited(strings.NewReader(text), Options{Likely: ","})
		require.NoError(t, err, "%q", text)
		got, err := readAll(reader)
		require.NoError(t, err, "%q", text)
		require.Equal(t, want, got, "%q", text)
	}
}

func TestLinesDoNotDependOnHowInputArrives(t *testing.T) {
	text := strings.Repeat("x", 511) + "\r\n\r\r\n\ny\r"
	l := newLines(iotest.OneByteReader(strings.NewReader(text)))
	for _, want := range []string{text[:513], "\r", "\r\n", "\n", "y\r"} {
		line, err := l.next()
		require.NoError(t, err)
		require.Equal(t, want, line)
	}
}

func TestJSONComesBackAsWritten(t *testing.T) {
	for seed := range seeds {
		object := rapid.MapOf(awkward, awkward).Example(seed)
		encoded, err := json.MarshalIndent(object, "", " ")
		require.NoError(t, err)
		reader := NewJSON(iotest.OneByteReader(strings.NewReader(string(encoded) + "\r\n" + string(encoded))))
		rows, err := readAll(reader)
		require.NoError(t, err)
		require.Len(t, rows, 2)
		require.Equal(t, countLines(string(encoded))+2, rows[1].Line)
		got := map[string]string{}
		for i, name := range reader.Names() {
			got[name] = rows[1].Cells[i].Text
		}
		require.Equal(t, object, got)
	}
}

// endless repeats its text for ever.
type endless string

func (e endless) Read(into []byte) (int, error) {
	return copy(into, strings.Repeat(string(e), len(into)/len(e)+1)), nil
}

func TestAnOpenQuoteTakesBoundedMemory(t *testing.T) {
	reader, err := NewDelimited(io.MultiReader(strings.NewReader("a,b\n1,\""), endless(strings.Repeat("x", 1000)+"\n")), Options{Delimiter: ","})
	require.NoError(t, err)
	_, err = reader.Next()
	require.True(t, sqlerr.Is(err, sqlerr.ProgramLimitExceeded), err)
}

func FuzzDelimited(f *testing.F) {
	for _, seed := range []string{"a,b\n1,\"x\"\"\"\n", "Title\n\na;b;\r1;2\rTotal;2", "sep=|\n a| b\n", "\"", "\n\n"} {
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, text string, noHeader bool) {
		reader, err := NewDelimited(strings.NewReader(text), Options{Likely: ",", NoHeader: noHeader})
		var rows []Row
		if err == nil {
			rows, err = readAll(reader)
		}
		require.False(t, sqlerr.Is(err, sqlerr.InternalError), err)
		for _, row := range rows {
			require.Len(t, row.Cells, len(reader.Names()))
		}
	})
}

func FuzzJSON(f *testing.F) {
	for _, seed := range []string{`{"a":[1,{"b":"]"}],"c":"\u00e9"}`, `[{"a":NaN},{}]`, `{"a":`, `{"a":1]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rows, err := readAll(NewJSON(strings.NewReader(text)))
		require.False(t, sqlerr.Is(err, sqlerr.InternalError), err)
		for _, row := range rows {
			for _, cell := range row.Cells {
				if cell.Kind == Array {
					_, ok := Items(cell.Text)
					require.True(t, ok, cell.Text)
				}
			}
		}
	})
}
