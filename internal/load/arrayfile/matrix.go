package arrayfile

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// matrix reads rows of one size into one column.
type matrix struct {
	input *bufio.Reader
	field arrow.Field
	item  arrow.DataType
	// length is the items in a row.
	length      int
	isBigEndian bool
	// total is the number of rows, or negative where instead each starts with its length.
	total, done int64
}

func newMatrix(input *bufio.Reader, item arrow.DataType, length int64) (*matrix, error) {
	if length < 1 || length > pgtypes.MaxDimensions {
		return nil, damaged("its rows have %d dimensions, but a vector has from 1 to %d", length, pgtypes.MaxDimensions)
	}
	field := arrow.Field{Name: "embedding", Type: arrow.FixedSizeListOf(int32(length), item), Nullable: true}
	return &matrix{input: input, field: field, item: item, length: int(length), total: -1}, nil
}

// OpenFvecs reads vectors that each are a 32-bit length and as many float32s.
func OpenFvecs(input io.Reader) (File, error) {
	buffered := bufio.NewReaderSize(input, 256<<10)
	head, err := buffered.Peek(4)
	if err != nil {
		return nil, cutShort(err, "before its first vector")
	}
	return newMatrix(buffered, arrow.PrimitiveTypes.Float32, int64(binary.LittleEndian.Uint32(head)))
}

func cutShort(err error, where string) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return damaged("the file ends %s", where)
	}
	return err
}

var (
	npyType  = regexp.MustCompile(`['"]descr['"]:\s*['"]([<>|])(\w+)['"]`)
	npyShape = regexp.MustCompile(`['"]shape['"]:\s*\(\s*(\d{1,18})L?\s*,\s*(?:(\d{1,18})L?\s*,?\s*)?\)`)
	npyOrder = regexp.MustCompile(`['"]fortran_order['"]:\s*False`)
	npyItems = map[string]arrow.DataType{
		"f2": arrow.FixedWidthTypes.Float16, "f4": arrow.PrimitiveTypes.Float32, "f8": arrow.PrimitiveTypes.Float64,
		"i1": arrow.PrimitiveTypes.Int8, "i2": arrow.PrimitiveTypes.Int16, "i4": arrow.PrimitiveTypes.Int32, "i8": arrow.PrimitiveTypes.Int64,
		"u1": arrow.PrimitiveTypes.Uint8, "u2": arrow.PrimitiveTypes.Uint16, "u4": arrow.PrimitiveTypes.Uint32, "u8": arrow.PrimitiveTypes.Uint64,
	}
)

// OpenNpy reads a NumPy array of numbers: of two dimensions as the column "embedding", of one as "value".
func OpenNpy(input io.Reader) (File, error) {
	buffered := bufio.NewReaderSize(input, 256<<10)
	header, err := npyHeader(buffered)
	if err != nil {
		return nil, cutShort(err, "inside its header")
	}
	item, shape := npyType.FindStringSubmatch(header), npyShape.FindStringSubmatch(header)
	if item == nil || npyItems[item[2]] == nil || shape == nil {
		return nil, sqlerr.Unsupported("only an array of integers or floats with one or two dimensions can be loaded").WithDetail("The header is %.200q.", strings.TrimSpace(header))
	}
	length := int64(1)
	if shape[2] != "" {
		if length, _ = strconv.ParseInt(shape[2], 10, 64); !npyOrder.MatchString(header) {
			return nil, sqlerr.Unsupported("the array is stored by columns").WithHint("Save numpy.ascontiguousarray of it.")
		}
	}
	m, err := newMatrix(buffered, npyItems[item[2]], length)
	if err != nil {
		return nil, err
	} else if shape[2] == "" {
		m.field.Name, m.field.Type = "value", m.item
	}
	m.total, _ = strconv.ParseInt(shape[1], 10, 64)
	m.isBigEndian = item[1] == ">"
	return m, nil
}

// npyHeader reads the magic, a version, a size of two bytes or from version 2 of four, and a Python dictionary.
func npyHeader(input io.Reader) (string, error) {
	const maxHeader = 1 << 20
	start := make([]byte, 12)
	if _, err := io.ReadFull(input, start[:10]); err != nil {
		return "", err
	} else if !bytes.HasPrefix(start, []byte("\x93NUMPY")) || start[6] < 1 || start[6] > 3 {
		return "", damaged("it is not a .npy file of version 1, 2 or 3")
	} else if start[6] > 1 {
		if _, err := io.ReadFull(input, start[10:]); err != nil {
			return "", err
		}
	}
	size := binary.LittleEndian.Uint32(start[8:])
	if size > maxHeader {
		return "", damaged("its header claims %d bytes", size)
	}
	header := make([]byte, size)
	_, err := io.ReadFull(input, header)
	return string(header), err
}

func (m *matrix) Fields() []arrow.Field { return []arrow.Field{m.field} }

func (m *matrix) Next(context.Context) (columnar.Batch, error) {
	width := columnar.Width(m.item)
	rowBytes := width * m.length
	var data []byte
	rows := 0
	for ; len(data) < batchBytes; rows, m.done = rows+1, m.done+1 {
		if more, err := m.startRow(); err != nil {
			return columnar.Batch{}, err
		} else if !more {
			break
		} else if data == nil {
			data = make([]byte, 0, batchBytes+rowBytes)
		}
		data = data[:len(data)+rowBytes]
		if _, err := io.ReadFull(m.input, data[len(data)-rowBytes:]); err != nil {
			return columnar.Batch{}, cutShort(err, "inside row "+strconv.FormatInt(m.done+1, 10))
		}
	}
	if rows == 0 {
		return columnar.Batch{}, io.EOF
	} else if m.isBigEndian {
		for item := range slices.Chunk(data, width) {
			slices.Reverse(item)
		}
	}
	column := columnar.Make(m.item, columnar.Validity{Len: rows * m.length}, [][]byte{data})
	if m.field.Type != m.item {
		column = columnar.Make(m.field.Type, columnar.Validity{Len: rows}, nil, column)
	}
	return columnar.Batch{Columns: []arrow.Array{column}, Rows: rows}, nil
}

func (m *matrix) startRow() (more bool, err error) {
	if m.done < m.total {
		return true, nil
	}
	head, err := m.input.Peek(4)
	switch {
	case len(head) == 0 && errors.Is(err, io.EOF):
		return false, nil
	case m.total >= 0 && len(head) > 0:
		return false, damaged("data follows the %d rows that its header promises", m.total)
	case err != nil:
		return false, cutShort(err, "inside row "+strconv.FormatInt(m.done+1, 10))
	case int(binary.LittleEndian.Uint32(head)) != m.length:
		return false, damaged("row %d has %d dimensions, but the first has %d", m.done+1, binary.LittleEndian.Uint32(head), m.length)
	}
	_, err = m.input.Discard(4)
	return true, err
}
