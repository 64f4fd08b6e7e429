package filter

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

// text is a column, perhaps under casts, whose values are ordered by their bytes.
type text struct {
	at int
	// trimmed is set if a cast from character(n) drops trailing spaces, and padded if comparisons ignore them.
	trimmed, padded bool
}

func isCharacter(t pgtypes.Type) bool {
	return isOneOf(t, pgtypes.Text, pgtypes.Varchar, pgtypes.Bpchar)
}

// textOf returns nil for a node that is no such column.
func (p *Program) textOf(node *expr.Node) *text {
	column, casts := underCasts(node, func(from, to pgtypes.Type) bool {
		return (isCharacter(from) || from.Is(pgtypes.Name)) && isCharacter(to)
	})
	if column.Kind != expr.Column || !isCharacter(column.Type) && !isOneOf(column.Type, pgtypes.Name, pgtypes.Bytea) {
		return nil
	}
	x := &text{at: p.position(column), padded: node.Type.Is(pgtypes.Bpchar)}
	if stored := p.types[x.at].ID(); stored != arrow.STRING && stored != arrow.BINARY {
		return nil
	}
	x.trimmed = slices.ContainsFunc(casts, func(cast *expr.Node) bool {
		return cast.Args[0].Type.Is(pgtypes.Bpchar) && !cast.Type.Is(pgtypes.Bpchar)
	})
	return x
}

// textValues holds where each row's value starts and ends.
type textValues struct {
	starts, ends []int32
	data         []byte
}

func (v *textValues) at(row int32) string {
	value := v.data[v.starts[row]:v.ends[row]]
	return unsafe.String(unsafe.SliceData(value), len(value))
}

// values serves the given rows, with or without their trailing spaces.
func (x *text) values(in *input, rows []int32, trim bool) textValues {
	offsets, data := columnar.VariableBytes(in.Columns[x.at])
	v := textValues{starts: offsets, ends: offsets[1:], data: data}
	if trim {
		ends := columnar.Alloc[int32](in.scratch, in.Rows)
		for _, row := range rows {
			ends[row] = offsets[row] + int32(len(strings.TrimRight(v.at(row), " ")))
		}
		v.ends = ends
	}
	return v
}

// compared drops the rows that are NULL, and returns the values of the others as comparisons see them.
func (x *text) compared(in *input, rows []int32) (textValues, []int32) {
	rows = keepNulls(in.Columns[x.at], rows, false)
	return x.values(in, rows, x.trimmed || x.padded), rows
}

func (x *text) constant(value string) string {
	if x.padded {
		return strings.TrimRight(value, " ")
	}
	return value
}

func (x *text) against(constant string, keep outcomes) kernel {
	if keep[0] == keep[2] {
		return x.among([]pgtypes.Value{{Text: constant}}, keep[1])
	}
	constant = x.constant(constant)
	return func(in *input, rows []int32) ([]int32, bool) {
		values, rows := x.compared(in, rows)
		n := 0
		for _, row := range rows {
			rows[n] = row
			n += count(keep[1+strings.Compare(values.at(row), constant)])
		}
		return rows[:n], true
	}
}

// among keeps the rows that equal one of some constants, or else none of them.
func (x *text) among(constants []pgtypes.Value, inside bool) kernel {
	var (
		members    []string
		signatures []interval
		longest    int
	)
	for _, constant := range constants {
		member := x.constant(constant.Text)
		key := signature(member)
		members, signatures, longest = append(members, member), append(signatures, interval{key, key}), max(longest, len(member))
	}
	slices.Sort(members)
	signatures = union(signatures)
	return func(in *input, rows []int32) ([]int32, bool) {
		values, rows := x.compared(in, rows)
		keys, found := columnar.Alloc[int64](in.scratch, in.Rows), rows
		values.sign(keys, rows)
		if !inside {
			found = append(columnar.Alloc[int32](in.scratch, len(rows))[:0], rows...)
		}
		if found = keepWithin(found, keys, signatures); longest > signedBytes {
			found = values.keepAmong(found, members)
		}
		if inside {
			return found, true
		}
		marks := columnar.Alloc[byte](in.scratch, in.Rows)
		clear(marks)
		for _, row := range found {
			marks[row] = 1
		}
		return keepMarked(rows, marks, 0), true
	}
}

// A signature is a string's first signedBytes and its length. It rules out most strings, and tells short ones apart.
const signedBytes = 7

func signature(value string) int64 {
	var head [8]byte
	copy(head[:signedBytes], value)
	return signatureOf(binary.LittleEndian.Uint64(head[:]), len(value))
}

func signatureOf(head uint64, length int) int64 {
	return int64(head&headMasks[min(length, signedBytes)&7])<<8 | int64(min(length, math.MaxUint8))
}

var headMasks = [8]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1}

// sign gives some ascending rows their signatures. All but the last few can be read eight bytes at a time.
func (v *textValues) sign(keys []int64, rows []int32) {
	for ; len(rows) > 0 && int(v.starts[rows[len(rows)-1]])+8 > len(v.data); rows = rows[:len(rows)-1] {
		keys[rows[len(rows)-1]] = signature(v.at(rows[len(rows)-1]))
	}
	starts, ends, data := v.starts[:len(keys)], v.ends[:len(keys)], v.data
	for _, row := range rows {
		start := int(starts[row])
		keys[row] = signatureOf(binary.LittleEndian.Uint64(data[start:start+8]), int(ends[row])-start)
	}
}

// keepAmong keeps the rows whose values are among some that are sorted.
func (v *textValues) keepAmong(rows []int32, members []string) []int32 {
	n := 0
	for _, row := range rows {
		found := v.at(row) == members[0]
		if !found {
			_, found = slices.BinarySearch(members, v.at(row))
		}
		rows[n] = row
		n += count(found)
	}
	return rows[:n]
}

// like takes the literal parts of a pattern, between which anything may stand. Padding counts here.
func (x *text) like(parts []string, matching bool) kernel {
	return func(in *input, rows []int32) ([]int32, bool) {
		rows = keepNulls(in.Columns[x.at], rows, false)
		n, values := 0, x.values(in, rows, x.trimmed)
		for _, row := range rows {
			rows[n] = row
			n += count(holdsInOrder(values.at(row), parts) == matching)
		}
		return rows[:n], true
	}
}

func holdsInOrder(value string, parts []string) bool {
	if len(parts) == 1 {
		return value == parts[0]
	}
	value, ok := strings.CutPrefix(value, parts[0])
	for i := 1; ok && i < len(parts)-1; i++ {
		_, value, ok = strings.Cut(value, parts[i])
	}
	return ok && strings.HasSuffix(value, parts[len(parts)-1])
}

func compareTexts(x, y *text, keep outcomes) kernel {
	if y == nil {
		return nil
	}
	return func(in *input, rows []int32) ([]int32, bool) {
		left, rows := x.compared(in, rows)
		right, rows := y.compared(in, rows)
		n := 0
		for _, row := range rows {
			rows[n] = row
			n += count(keep[1+strings.Compare(left.at(row), right.at(row))])
		}
		return rows[:n], true
	}
}
